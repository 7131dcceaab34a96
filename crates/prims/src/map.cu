// Maps from item to item.
#include "prims/block/tile.cuh"

namespace ww {

// With B as Nothing the function has one operand, and with A as Nothing too that is the index.
template <class A, class B, class U, class Function, u32 ITEMS>
struct Transform {
  static constexpr bool HAS_A = !IS_SAME<A, Nothing>;
  static constexpr bool HAS_B = !IS_SAME<B, Nothing>;
  static constexpr u32 LEN = SHARED_LEN<A, B, U>;
  template <class T>
  using Items = Tile<T, LEN, ITEMS / LEN>;
  static constexpr u32 TILE_ITEMS = Items<U>::ITEMS;

  struct Params {
    Span<const A> a;
    Span<const B> b;
    Packed function;
    Span<U> output;  // It may be `a`.
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 len = HAS_A ? params.a.size() : params.output.size();
    for (u64 tile = block_index(); tile * TILE_ITEMS < len; tile += block_count()) {
      transform_tile(params, tile * TILE_ITEMS, items_in_tile(len, tile, TILE_ITEMS));
    }
  }

  static WW_DEVICE void transform_tile(const Params& params, u64 first, u32 count) {
    const Function function = params.function.template as<Function>();
    Items<A> a;
    Items<B> b;
    if constexpr (HAS_A) a.load(&params.a[first], count, A{});
    if constexpr (HAS_B) b.load(&params.b[first], count, B{});
    Items<U> results;
    WW_UNROLL
    for (u32 row = 0; row < Items<U>::ROWS; ++row) {
      Vector<U, LEN> own{};
      WW_UNROLL
      for (u32 i = 0; i < LEN; ++i) {
        const u32 index = Items<U>::row_start(row) + i;
        if (index >= count) continue;
        if constexpr (HAS_B) {
          own[i] = function(a.get(row)[i], b.get(row)[i]);
        } else if constexpr (HAS_A) {
          own[i] = function(a.get(row)[i]);
        } else {
          own[i] = function(first + index);
        }
      }
      results.set(row, own);
    }
    results.store(&params.output[first], count);
  }
};

// Copies each tile's neighbouring item, which a difference in place would overwrite too early.
template <class T>
struct SaveNeighbours {
  struct Params {
    Span<const T> input;
    u64 offset;  // From a tile's first item to its neighbour. It wraps around for the left one.
    u32 tile_items;
    Span<T> neighbours;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 first = u64(block_index()) * BLOCK_THREADS + thread_index();
    const u64 stride = u64(block_count()) * BLOCK_THREADS;
    for (u64 tile = first; tile < params.neighbours.capacity; tile += stride) {
      const u64 index = tile * params.tile_items + params.offset;
      if (index < params.input.size()) params.neighbours[tile] = params.input[index];
    }
  }
};

// Gives `function(item, neighbour)`, or the item where it has no neighbour.
template <class T, class Function, bool LOOKS_LEFT, u32 ITEMS>
struct AdjacentDifference {
  using Items = WideTile<T, ITEMS>;
  static constexpr u32 LEN = Items::LEN;
  // The step to a neighbour, which wraps around, and the item of a row whose neighbour is outside.
  static constexpr u64 STEP = LOOKS_LEFT ? ~u64(0) : 1;
  static constexpr u32 OUTERMOST = LOOKS_LEFT ? 0 : LEN - 1;

  struct Params {
    Span<const T> input;
    Span<const T> neighbours;  // Present if the output is the input.
    Packed function;
    Span<T> output;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 len = params.input.size();
    for (u64 tile = block_index(); tile * Items::ITEMS < len; tile += block_count()) {
      subtract_tile(params, tile, len);
    }
  }

  static WW_DEVICE void subtract_tile(const Params& params, u64 tile, u64 len) {
    const Function function = params.function.template as<Function>();
    const u64 first = tile * Items::ITEMS;
    const u32 count = items_in_tile(len, tile, Items::ITEMS);
    Items items;
    items.load(&params.input[first], count, T{});
    WW_UNROLL
    for (u32 row = 0; row < Items::ROWS; ++row) {
      const u64 start = first + Items::row_start(row);
      const T outside = read(params, tile, start + OUTERMOST + STEP, len);
      const typename Items::Row own = items.get(row);
      typename Items::Row results = own;
      WW_UNROLL
      for (u32 i = 0; i < LEN; ++i) {
        if (start + i >= len || start + i + STEP >= len) continue;
        results[i] = function(own[i], i == OUTERMOST ? outside : own[u32(i + STEP) % LEN]);
      }
      items.set(row, results);
    }
    block_barrier();
    items.store(&params.output[first], count);
  }

  // The input's item `index`, which is in `tile` or next to it.
  static WW_DEVICE T read(const Params& params, u64 tile, u64 index, u64 len) {
    if (index >= len) return T{};
    const bool was_saved = params.neighbours.is_present() && index / Items::ITEMS != tile;
    return was_saved ? params.neighbours[tile] : params.input[index];
  }
};

}  // namespace ww
