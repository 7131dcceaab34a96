// A prefix scan of each run of equal keys, in one pass. A tile stays in registers while it waits.
#include "prims/by_key/runs.cuh"

namespace ww {

// A tile has one batch, and nothing is staged.
template <class Key, class Same, class T, class Op, u32 LEN, u32 ROWS>
struct ScanByKey {
  using Shared = KeyedTiles<Key, Same, T, Op, LEN, ROWS>;
  using Values = typename Shared::Values;
  using Total = Wide<T>;

  struct Params {
    KeyedInput<Key, T> input;
    Span<T> output;  // It may be the values.
    Packed initial;
    u32 is_exclusive;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const Op op = params.input.op.template as<Op>();
    const Total identity = widen(params.input.identity.template as<T>());
    const Total initial = widen(params.initial.template as<T>());

    shared.for_each(params.input, params.input.keys.size(), [&](Stretch stretch, auto exchange) {
      const typename Shared::Batch tile(params.input, stretch);
      if (is_prefetcher()) {
        const u64 first = stretch.first - (BLOCK_WAVES - 1) * Values::ITEMS;
        prefetch_later_tile(params.input.keys, first, BLOCK_WAVES * Values::ITEMS);
        prefetch_later_tile(params.input.values, first, BLOCK_WAVES * Values::ITEMS);
      }
      Total partials[ROWS][LEN];
      const Total last_run = scan_runs(
          tile.values, tile.heads, identity, op, [&](Total value) { return op(initial, value); },
          [&](u32 row, const Vector<Total, LEN>& before, const Vector<Total, LEN>& through) {
            WW_UNROLL
            for (u32 i = 0; i < LEN; ++i) {
              const bool is_head = tile.heads >> (row * LEN + i) & 1;
              partials[row][i] = !params.is_exclusive ? through[i] : is_head ? initial : before[i];
            }
          });
      const u32 first_head = wave_reduce(position_of_first_bit<Values>(tile.heads), Min{});
      const bool has_head = first_head != Values::ITEMS;
      const Total prefix = exchange(Carry<Total>::of(has_head, last_run)).total();

      // What came before counts for the items in front of the wave's first head.
      const i32 open = i32(first_head - Values::row_start(0));
      Values results;
      WW_UNROLL
      for (u32 row = 0; row < ROWS; ++row) {
        typename Values::Row own;
        WW_UNROLL
        for (u32 i = 0; i < LEN; ++i) {
          const bool is_open = i32(row * WAVE_SIZE * LEN + i) < open;
          own[i] = narrow<T>(is_open ? op(prefix, partials[row][i]) : partials[row][i]);
        }
        results.set(row, own);
      }
      results.store(params.output.data + stretch.first, stretch.count);
    });
  }
};

}  // namespace ww
