// The order in which the kernels go through a tensor, and their parameters.
#pragma once
#include "tensor/quant/scaling.cuh"

namespace ww {

// A Rust `Walk`. Positions run through the tensor in row-major order, and through the padding that
// follows each row.
struct Walk {
  struct Dim {
    u64 size;
    u64 stride;
  };

  u64 len;
  u64 columns;
  u64 padded_columns;
  u64 offset;
  u64 rank;
  Dim dims[64];  // The fastest first. There is at least one.

  // Whether the element at every position has the index `offset + position`.
  WW_DEVICE bool is_dense() const {
    return rank == 1 && dims[0].stride == 1 && columns == padded_columns;
  }

  // Calls `visit(from, to, index, stride)` for each evenly spaced run of elements among the LEN
  // positions from `first`, which lie in one padded row. The run has the positions
  // `first + from` up to `first + to`, and starts with the element `index`.
  template <u32 LEN, class Visit>
  WW_DEVICE void for_each_run(u64 first, Visit visit) const {
    if (first >= len) return;
    const u64 row = first / padded_columns;
    const u64 column = first - row * padded_columns;
    const u32 count = u32(min(max(columns, column) - column, LEN));
    for (u32 from = 0; from < count;) {
      const u64 element = row * columns + column + from;
      u64 outer = element / dims[0].size;
      const u64 inner = element - outer * dims[0].size;
      u64 index = offset + inner * dims[0].stride;
      WW_NO_UNROLL
      for (u32 dim = 1; dim < rank; ++dim) {
        const u64 slower = outer / dims[dim].size;
        index += (outer - slower * dims[dim].size) * dims[dim].stride;
        outer = slower;
      }
      const u32 to = from + u32(min(dims[0].size - inner, count - from));
      visit(from, to, index, dims[0].stride);
      from = to;
    }
  }
};

// A block takes a tile of positions at a time, and each wave a run of it, as ROWS rows. In a row,
// lane `i` holds the group of LEN positions from `i * LEN`.
template <u32 LEN, u32 ROWS>
struct Tiling {
  static constexpr u32 ROW_LEN = WAVE_SIZE * LEN;
  static constexpr u32 WAVE_LEN = ROWS * ROW_LEN;
  static constexpr u32 TILE_LEN = BLOCK_WAVES * WAVE_LEN;

  // Calls `whole(first)` for a full tile if `is_simple`, and otherwise `general(first)` for each
  // row. `first` is the position of the lane's first group. A wave's lanes stay together.
  template <class Whole, class General>
  static WW_DEVICE void for_each(u64 len, bool is_simple, Whole whole, General general) {
    const u32 run = wave_index() * WAVE_LEN, own = run + lane_index() * LEN;
    u64 tile = block_index();
    WW_NO_UNROLL
    for (; is_simple && tile < len / TILE_LEN; tile += block_count()) whole(tile * TILE_LEN + own);
    WW_NO_UNROLL
    for (; tile * TILE_LEN < len; tile += block_count()) {
      WW_NO_UNROLL
      for (u32 row = 0; row < ROWS && tile * TILE_LEN + run + row * ROW_LEN < len; ++row) {
        general(tile * TILE_LEN + own + row * ROW_LEN);
      }
    }
  }
};

// A Rust `Operands`. What a kernel only reads, it declares const.
template <class Value, class Byte, class Global>
struct Operands {
  Span<Value> values;
  Span<Byte> codes;
  Span<Byte> scales;
  Span<Global> global_scale;
  Span<u32> finite_amax;
  ScaleRule rule;
  Walk walk;  // Of the input.
};

}  // namespace ww
