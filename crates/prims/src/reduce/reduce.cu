// Reductions to one value, by a few resident blocks.
#include "prims/block/tile.cuh"
#include "prims/fold.cuh"
#include "prims/index.cuh"
#include "prims/reduce/grid.cuh"

namespace ww {

template <class Fold>
struct ReduceParams {
  Span<const typename Fold::Item> input;
  FoldParam fold;
  Span<typename Fold::Result> value;
  IndexSliceMut index;  // One, for arg-reductions.
  Span<u64> partials;

  // Calls `visit(items, first, count)` for the tiles of this block, as the blocks take them in
  // turn.
  template <class Items, class Visit>
  WW_DEVICE void for_each_tile(typename Fold::Item padding, Visit visit) const {
    const u64 len = input.size();
    for (u64 tile = block_index(); tile * Items::ITEMS < len; tile += block_count()) {
      const u64 first = tile * Items::ITEMS;
      const u32 count = items_in_tile(len, tile, Items::ITEMS);
      Items items;
      items.load(&input[first], count, padding);
      visit(items, first, count);
    }
  }

  // Combines the threads' totals in the order of blocks and threads, and writes the result.
  template <class Total>
  WW_DEVICE void finish(const Fold& bound, GridReduce<Total>& grid, Total own) const {
    grid.reduce(own, bound.identity, bound.op, partials, [&](Total total) {
      value[0] = narrow<typename Fold::Result>(bound.op(bound.initial, total));
    });
  }
};

// For an operator that commutes: threads need not talk until the end.
template <class Fold, u32 ITEMS>
struct Reduce {
  using T = typename Fold::Item;
  using Total = typename Fold::Total;
  using Items = WideTile<T, ITEMS>;
  using Params = ReduceParams<Fold>;
  using Shared = GridReduce<Total>;

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const Fold fold(params.fold);
    Total own = fold.identity;
    params.template for_each_tile<Items>(fold.padding, [&](const Items& items, u64, u32 count) {
      // A total for each tile keeps a float sum's rounding errors from piling up.
      Total of_tile = fold.identity;
      items.for_each(
          [&](T item, u32 index) { of_tile = fold.op(of_tile, fold.term(item, index < count)); });
      own = fold.op(own, of_tile);
    });
    params.finish(fold, shared, own);
  }
};

// For any operator: each block takes a run of tiles, and all terms stay in order.
template <class Fold, u32 ITEMS>
struct ReduceInOrder {
  using Total = typename Fold::Total;
  using Items = WideTile<typename Fold::Item, ITEMS>;
  using Params = ReduceParams<Fold>;

  struct Shared {
    BlockScan<Total> waves;
    GridReduce<Total> grid;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const Fold fold(params.fold);
    const u64 len = params.input.size();
    const u64 tiles = div_ceil(len, Items::ITEMS);
    const u64 share = div_ceil(tiles, block_count());
    const u64 end = min((block_index() + 1) * share, tiles);
    Total total = fold.identity;
    for (u64 tile = block_index() * share; tile < end; ++tile) {
      const u32 count = items_in_tile(len, tile, Items::ITEMS);
      Items items;
      items.load(&params.input[tile * Items::ITEMS], count, fold.padding);
      const Total of_wave = reduce_wave_run(fold, items, count);
      total = fold.op(total, shared.waves.of_waves(of_wave, fold.identity, fold.op).total);
      block_barrier();
    }
    params.finish(fold, shared.grid, thread_index() == 0 ? total : fold.identity);
  }

  static WW_DEVICE Total reduce_wave_run(const Fold& fold, const Items& items, u32 count) {
    Total total = fold.identity;
    WW_UNROLL
    for (u32 row = 0; row < Items::ROWS; ++row) {
      total = fold.op(total, wave_reduce(fold.total(fold.terms(items, row, count)), fold.op));
    }
    return total;
  }
};

// The least or greatest item and its index. The fold is a Min or Max with no map.
template <class Fold, u32 ITEMS>
struct ArgReduce {
  using T = typename Fold::Item;
  using Op = typename Fold::Op;

  struct Found {
    u64 index;
    // As wide as the index, so that the struct has no padding.
    Choose<IS_FLOAT<T>, f64, Choose<IS_SAME<T, u64>, u64, i64>> value;
  };

  struct Better {
    WW_DEVICE Found operator()(Found a, Found b) const {
      const bool b_wins =
          Op::beats(b.value, a.value) || (!Op::beats(a.value, b.value) && b.index < a.index);
      return b_wins ? b : a;
    }
  };

  using Items = WideTile<T, ITEMS>;
  using Params = ReduceParams<Fold>;
  using Shared = GridReduce<Found>;

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const Fold fold(params.fold);
    const Found nothing{~u64(0), fold.identity};
    Found own = nothing;
    params.template for_each_tile<Items>(fold.padding, [&](const Items& items, u64 first, u32) {
      // Padding can only tie with a real item, and then loses by its index.
      Wide<T> best = widen(items.get(0)[0]);
      u32 best_index = Items::row_start(0);
      items.for_each([&](T item, u32 index) {
        if (Op::beats(widen(item), best)) {
          best = widen(item);
          best_index = index;
        }
      });
      own = Better{}(own, {first + best_index, best});
    });

    shared.reduce(own, nothing, Better{}, params.partials, [&](Found found) {
      const bool is_empty = found.index == nothing.index;
      params.value[0] = is_empty ? fold.padding : params.input[found.index];
      params.index.set(0, found.index);
    });
  }
};

}  // namespace ww
