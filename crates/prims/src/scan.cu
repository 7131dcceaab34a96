// Prefix scan in one pass. A tile stays in registers while it waits for its prefix.
#include "prims/block/lookback.cuh"
#include "prims/block/scan.cuh"
#include "prims/block/ticket.cuh"
#include "prims/block/tile.cuh"
#include "prims/op.cuh"

namespace ww {

template <class T, class Op, u32 ITEMS>
struct Scan {
  using Total = Wide<T>;
  using Items = WideTile<T, ITEMS>;
  using Partials = Total[Items::ROWS][Items::LEN];

  struct Params {
    Span<const T> input;
    Span<T> output;  // It may be the input.
    u64 identity;
    u64 initial;
    u32 is_exclusive;
    Span<u64> states;
  };

  struct Shared {
    Ticket ticket;
    BlockScan<Total> scan;
    Total prefix;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const Op op;
    const Total identity = widen(from_bits<T>(params.identity));
    const Total initial = widen(from_bits<T>(params.initial));
    const u64 len = params.input.size();
    const u64 tiles = div_ceil(len, Items::ITEMS);
    const Lookback<Total, Op> lookback(params.states, tiles, op);

    shared.ticket.for_each_tile(lookback.ticket_counter(), tiles, [&](u64 tile) {
      const u64 first = tile * Items::ITEMS;
      const u32 count = items_in_tile(len, tile, Items::ITEMS);

      // Scan each wave's run, then the waves.
      Items items;
      items.load(&params.input[first], count, from_bits<T>(params.identity));
      prefetch_later_tile(params.input, first, Items::ITEMS);
      Partials partials;
      const Total wave_total = scan_wave_run(items, identity, params.is_exclusive, partials);
      const Scanned<Total> waves = shared.scan.of_waves(wave_total, identity, op);

      // Learn what came before the tile.
      if (wave_index() == 0) {
        if (lane_index() == 0) lookback.publish(tile, waves.total);
        const Total prefix = lookback.wait_for_prefix(tile, waves.total, initial);
        if (lane_index() == 0) shared.prefix = prefix;
      }
      block_barrier();

      // Put it in front of every item.
      const Total prefix = op(shared.prefix, waves.before);
      WW_UNROLL
      for (u32 row = 0; row < Items::ROWS; ++row) {
        typename Items::Row results;
        WW_UNROLL
        for (u32 i = 0; i < Items::LEN; ++i) results[i] = narrow<T>(op(prefix, partials[row][i]));
        items.set(row, results);
      }
      items.store(&params.output[first], count);
    });
  }

  // Scans as if the wave's run were the whole input, and gives the run's total.
  static WW_DEVICE Total scan_wave_run(const Items& items, Total identity, bool is_exclusive,
                                       Partials& partials) {
    const Op op;
    Total earlier_rows = identity;
    WW_UNROLL
    for (u32 row = 0; row < Items::ROWS; ++row) {
      const typename Items::Row own = items.get(row);
      Total own_total = widen(own[0]);
      WW_UNROLL
      for (u32 i = 1; i < Items::LEN; ++i) own_total = op(own_total, widen(own[i]));

      const Scanned<Total> lanes = wave_scan(own_total, identity, op);
      Total before = op(earlier_rows, lanes.before);
      WW_UNROLL
      for (u32 i = 0; i < Items::LEN; ++i) {
        const Total through = op(before, widen(own[i]));
        partials[row][i] = is_exclusive ? before : through;
        before = through;
      }
      earlier_rows = op(earlier_rows, lanes.total);
    }
    return earlier_rows;
  }
};

}  // namespace ww
