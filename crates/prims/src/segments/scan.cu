// Segmented scan. The first launch reads only the shares' tails, which is next to nothing unless
// segments are huge. With their totals, the second scans every share on its own.
#include "prims/fold.cuh"
#include "prims/segments/folder.cuh"

namespace ww {

template <class Fold, u32 STEPS>
struct SegmentedScan {
  using Item = typename Fold::Item;
  using Result = typename Fold::Result;
  using Total = typename Fold::Total;

  struct Params {
    Span<const Item> input;
    Segments segments;
    Plan plan;
    FoldParam fold;
    Span<Result> output;  // It may be the input.
    u32 is_exclusive;
    Span<Total> tails;
    u32 is_second_launch;
  };

  using Shared = Folder<Item, Total, STEPS, Result>;

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const SegmentPath path(params.segments, params.input.size(), params.plan,
                           Walker<STEPS>::TILE_STEPS);
    const Fold fold(params.fold);
    path.for_each_share([&](u64 share, u64 first_step, u64 end_step) {
      if (!params.is_second_launch) {
        if (end_step == path.steps()) return;
        first_step = max(first_step, path.first_step(path.segment_at(end_step)));
      }
      Total carry = fold.identity;
      shared.walker.for_each_tile(path, first_step, end_step, [&](const PathTile& tile) {
        if (params.is_second_launch && tile.first_item + tile.first_segment == first_step) {
          carry = join_tails(path, params.tails, tile.first_segment, share, fold.identity, fold.op);
        }
        scan_tile(params, shared, path, tile, carry);
      });
      if (!params.is_second_launch && thread_index() == 0) params.tails[share] = carry;
    });
  }

  static WW_DEVICE void scan_tile(const Params& params, Shared& shared, const SegmentPath& path,
                                  const PathTile& tile, Total& carry) {
    const Fold fold(params.fold);
    const Cursor cursor = shared.load(path, tile, params.input);

    // Take this thread's items, and learn what comes before them.
    Total terms[STEPS] = {};
    Total tail = fold.identity;
    bool has_end = false;
    const auto take = [&](u32 step, Cursor at) {
      terms[step] = fold.term(shared.items[at.item]);
      tail = fold.op(tail, terms[step]);
    };
    shared.walker.walk(tile, cursor, take, [&](Cursor) {
      tail = fold.identity;
      has_end = true;
    });
    const Total before = shared.carry_over(tail, has_end, carry, fold.identity, fold.op);
    if (!params.is_second_launch) return;

    // Go over them again for the results.
    Total running = fold.op(fold.initial, before);
    const auto give = [&](u32 step, Cursor at) {
      const Total through = fold.op(running, terms[step]);
      shared.results[at.item] = narrow<Result>(params.is_exclusive ? running : through);
      running = through;
    };
    shared.walker.walk(tile, cursor, give, [&](Cursor) { running = fold.initial; });
    shared.store(path, tile, params.output);
  }
};

}  // namespace ww
