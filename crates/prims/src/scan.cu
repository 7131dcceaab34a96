// Prefix scan in one pass. A tile stays in registers while it waits for its prefix.
#include "prims/block/lookback.cuh"
#include "prims/block/scan.cuh"
#include "prims/block/ticket.cuh"
#include "prims/block/tile.cuh"
#include "prims/fold.cuh"

namespace ww {

template <class Fold, u32 ITEMS>
struct Scan {
  using T = typename Fold::Item;
  using Result = typename Fold::Result;
  using Total = typename Fold::Total;
  static constexpr u32 LEN = SHARED_LEN<T, Result>;
  using Items = Tile<T, LEN, ITEMS / LEN>;
  using Results = Tile<Result, LEN, ITEMS / LEN>;
  using Partials = Total[Items::ROWS][LEN];

  struct Params {
    Span<const T> input;
    Span<Result> output;  // It may be the input.
    FoldParam fold;
    Span<const Result> initial;  // If present, it replaces that of the fold.
    u32 is_exclusive;
    Span<u64> states;
  };

  struct Shared {
    Ticket ticket;
    WavePrefixes<Total> prefixes;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const Fold fold(params.fold);
    const Total initial = params.initial.is_present() ? widen(params.initial[0]) : fold.initial;
    const u64 len = params.input.size();
    const u64 tiles = div_ceil(len, Items::ITEMS);
    const Lookback<Total, typename Fold::Op> lookback(params.states, tiles, fold.op);

    shared.ticket.for_each_tile(lookback.ticket_counter(), tiles, [&](u64 tile) {
      const u64 first = tile * Items::ITEMS;
      const u32 count = items_in_tile(len, tile, Items::ITEMS);

      // Scan each wave's run.
      Items items;
      items.load(&params.input[first], count, fold.padding);
      prefetch_later_tile(params.input, first, Items::ITEMS);
      Partials partials;
      const Total wave_total = scan_wave_run(fold, items, count, params.is_exclusive, partials);

      // Learn what came before it, and put that in front of every item.
      const Total prefix = shared.prefixes.exchange(lookback, tile, wave_total, initial);
      Results results;
      WW_UNROLL
      for (u32 row = 0; row < Items::ROWS; ++row) {
        typename Results::Row own;
        WW_UNROLL
        for (u32 i = 0; i < LEN; ++i) own[i] = narrow<Result>(fold.op(prefix, partials[row][i]));
        results.set(row, own);
      }
      results.store(&params.output[first], count);
    });
  }

  // Scans as if the wave's run were the whole input, and gives the run's total.
  static WW_DEVICE Total scan_wave_run(const Fold& fold, const Items& items, u32 count,
                                       bool is_exclusive, Partials& partials) {
    Total earlier_rows = fold.identity;
    WW_UNROLL
    for (u32 row = 0; row < Items::ROWS; ++row) {
      const Vector<Total, LEN> terms = fold.terms(items, row, count);
      const Scanned<Total> lanes = wave_scan(fold.total(terms), fold.identity, fold.op);
      Total before = fold.op(earlier_rows, lanes.before);
      WW_UNROLL
      for (u32 i = 0; i < LEN; ++i) {
        const Total through = fold.op(before, terms[i]);
        partials[row][i] = is_exclusive ? before : through;
        before = through;
      }
      earlier_rows = fold.op(earlier_rows, lanes.total);
    }
    return earlier_rows;
  }
};

}  // namespace ww
