// Top-k for any k: a radix select finds the k-th key, and the keys up to it are gathered in the
// order of the input. A stable sort of those then gives the result.
//
// One block does all of that for a segment that is not split. For the others, `NarrowCut` runs once
// for each digit and once more to tally the chunks.
#include "prims/block/tile.cuh"
#include "prims/topk/plan.cuh"
#include "prims/topk/problem.cuh"
#include "prims/topk/radix_select.cuh"

namespace ww {
namespace topk {

// Calls `visit(ordinal)` for this thread's share of a job's keys.
template <u32 ITEMS, class Less, class Visit>
WW_DEVICE void for_each_ordinal(const Problem<Less>& problem, const Job& job, Visit visit) {
  using Key = typename Less::Key;
  using Keys = WideTile<Key, ITEMS>;
  const Range& own = job.positions;
  const Key* source = problem.keys.data + job.range.begin + own.begin;
  const Less order = problem.order();
  const Tiling<Keys> tiling(source, u32(own.size()));
  for (u32 tile = 0; tile < tiling.tiles(); ++tile) {
    const u32 count = tiling.count(tile);
    Keys keys;
    keys.load(source + tiling.start(tile), count, 0);
    keys.for_each([&](Key key, u32 index) {
      if (index < count) visit(order.ordinal(key));
    });
  }
}

}  // namespace topk

template <class Less, u32 ITEMS>
struct NarrowCut {
  using Key = typename Less::Key;

  struct Params {
    topk::Problem<Less> problem;
    topk::Plan plan;
    u32 unknown_bits;  // Of the k-th key. With none left, the launch tallies.
    Span<u64> bins;    // Zeroed; BINS for every two chunks, as a split segment has at least two.
  };

  struct Shared {
    topk::Job job;
    topk::RadixSelect select;
    topk::Arrival arrival;
    BlockScan<u64> scan;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    shared.select.clear();
    params.plan.for_each_job(params.problem, shared.job, [&](const topk::Job& job) {
      if (!job.is_split()) return;
      if (params.unknown_bits == 0) {
        tally(params, shared, job);
      } else {
        narrow(params, shared, job);
      }
    });
  }

  static WW_DEVICE void narrow(const Params& params, Shared& shared, const topk::Job& job) {
    topk::Chunk& state = params.plan.chunk(job.first_chunk);
    topk::Cut<Key> cut{params.unknown_bits, Key(state.prefix), state.before};
    topk::for_each_ordinal<ITEMS>(params.problem, job,
                                  [&](Key ordinal) { shared.select.count(cut, ordinal); });
    block_barrier();

    u64* bins = &params.bins[job.first_chunk / 2 * topk::BINS];
    for (u32 bin = thread_index(); bin < topk::BINS; bin += BLOCK_THREADS) {
      const u32 count = shared.select.take(bin);
      if (count != 0) atomic_add(bins + bin, count);
    }
    if (!shared.arrival.is_last(params.plan, job)) return;

    shared.select.narrow(cut, params.problem.wanted(job.range),
                         [&](u32 bin) { return atomic_exchange(bins + bin, 0); });
    if (thread_index() == 0) {
      state.prefix = cut.prefix;
      state.before = cut.before;
    }
  }

  static WW_DEVICE void tally(const Params& params, Shared& shared, const topk::Job& job) {
    const Key kth = Key(params.plan.chunk(job.first_chunk).prefix);
    u32 better = 0, tied = 0;
    topk::for_each_ordinal<ITEMS>(params.problem, job, [&](Key ordinal) {
      better += ordinal < kth;
      tied += ordinal == kth;
    });
    const u64 both = shared.scan.reduce(u64(tied) << 32 | better, Sum{});
    if (thread_index() == 0) {
      topk::Chunk& own = params.plan.chunk(job.first_chunk + job.part);
      own.better = u32(both);
      own.tied = both >> 32;
    }
  }
};

template <class Less, u32 ITEMS>
struct GatherTop {
  using Key = typename Less::Key;
  // A thread's keys are neighbours, so one scan puts all in order.
  using Keys = Tile<Key, min<u32>(64 / sizeof(Key), 16), 1>;

  struct Params {
    topk::Problem<Less> problem;
    topk::Plan plan;
  };

  struct Shared {
    topk::Job job;
    topk::RadixSelect select;
    BlockScan<u64> wide_scan;
    BlockScan<u32> scan;
  };

  // Numbers of keys that are better than the k-th, and that tie with it.
  struct Counts {
    u64 better;
    u64 tied;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const auto& problem = params.problem;
    problem.report_len();
    shared.select.clear();
    params.plan.for_each_job(problem, shared.job, [&](const topk::Job& job) {
      problem.pad(job.segment, job.range, job.part * BLOCK_THREADS + thread_index(),
                  job.parts * BLOCK_THREADS);
      if (job.range.size() <= problem.first_rank) return;
      topk::Cut<Key> kth;
      Counts earlier{0, 0};
      if (job.is_split()) {
        const topk::Chunk* chunks = &params.plan.chunk(job.first_chunk);
        kth = {0, Key(chunks[0].prefix), chunks[0].before};
        earlier = sum_before(shared, chunks, job.part);
        if (!has_results(problem, job, kth, earlier, chunks[job.part])) return;
      }
      while (kth.unknown_bits > 0) {
        // Half tiles, as this kernel has fewer registers to spare.
        topk::for_each_ordinal<ITEMS / 2>(problem, job,
                                          [&](Key ordinal) { shared.select.count(kth, ordinal); });
        block_barrier();
        shared.select.narrow(kth, problem.wanted(job.range));
      }
      gather(problem, shared, job, kth, earlier);
    });
  }

  static WW_DEVICE Counts sum_before(Shared& shared, const topk::Chunk* chunks, u32 part) {
    Counts own{0, 0};
    for (u32 chunk = thread_index(); chunk < part; chunk += BLOCK_THREADS) {
      own.better += chunks[chunk].better;
      own.tied += chunks[chunk].tied;
    }
    const auto sum = [&](u64 term) {
      block_barrier();
      return shared.wide_scan.reduce(term, Sum{});
    };
    return {sum(own.better), sum(own.tied)};
  }

  static WW_DEVICE bool has_results(const topk::Problem<Less>& problem, const topk::Job& job,
                                    const topk::Cut<Key>& kth, Counts earlier,
                                    const topk::Chunk& own) {
    if (problem.first_rank == 0 && own.better > 0) return true;
    const u64 first_tie = kth.before + earlier.tied;
    return max(first_tie, problem.first_rank) <
           min(first_tie + own.tied, problem.wanted(job.range));
  }

  // Writes the better keys from slot 0, and after all of them as many ties as are wanted. The ties
  // are then at their true ranks, which is all that the k-th value needs.
  static WW_DEVICE void gather(const topk::Problem<Less>& problem, Shared& shared,
                               const topk::Job& job, const topk::Cut<Key>& kth, Counts earlier) {
    static_assert(Keys::ITEMS < 1 << 16, "two counts of a tile must fit one word");
    const Range& own = job.positions;
    const Key* source = problem.keys.data + job.range.begin + own.begin;
    const Less order = problem.order();
    const topk::Tiling<Keys> tiling(source, u32(own.size()));
    for (u32 tile = 0; tile < tiling.tiles(); ++tile) {
      Keys keys;
      keys.load(source + tiling.start(tile), tiling.count(tile), 0);
      const u32 valid = u32(Keys::mask_below(tiling.count(tile)));
      const u32 better =
          valid & u32(keys.mask_where([&](Key key) { return order.ordinal(key) < kth.prefix; }));
      const u32 tied =
          valid & u32(keys.mask_where([&](Key key) { return order.ordinal(key) == kth.prefix; }));
      block_barrier();
      const Scanned<u32> both =
          shared.scan.of_threads(popcount(tied) << 16 | popcount(better), 0u, Sum{});

      u64 next_better = earlier.better + u16(both.before);
      u64 next_tie = kth.before + earlier.tied + (both.before >> 16);
      for (u32 left = better | tied; left != 0; left &= left - 1) {
        const u32 bit = popcount(~left & (left - 1));
        const u64 rank = tied >> bit & 1 ? next_tie++ : next_better++;
        const u64 position = own.begin + tiling.start(tile) + Keys::row_start(0) + bit;
        if (rank < problem.k) problem.write(job.segment, job.range, rank, position);
      }
      earlier.better += u16(both.total);
      earlier.tied += both.total >> 16;
    }
  }
};

}  // namespace ww
