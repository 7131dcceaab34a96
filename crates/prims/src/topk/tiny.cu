// A wave for each segment. It answers a tiny one from its registers, and lists any other as jobs.
#include "prims/block/scan.cuh"
#include "prims/topk/plan.cuh"
#include "prims/topk/problem.cuh"

namespace ww {

template <class Less, u32 LONGEST>
struct TopOfTiny {
  using Key = typename Less::Key;
  using Word = Choose<sizeof(Key) == sizeof(u64), u64, u32>;
  static constexpr u32 ITEMS = LONGEST / WAVE_SIZE;

  struct Params {
    topk::Problem<Less> problem;
    topk::Plan plan;
  };

  struct Shared {};

  struct Best {
    Word ordinal;
    Word position;
  };

  static WW_DEVICE void run(const Params& params, Shared&) {
    const auto& problem = params.problem;
    problem.report_len();
    const u64 segments = problem.segment_count();
    const u64 first = u64(block_index()) * BLOCK_WAVES + wave_index();
    for (u64 segment = first; segment < segments; segment += u64(block_count()) * BLOCK_WAVES) {
      const Range range = problem.range(segment);
      if (range.size() > LONGEST) {
        params.plan.list(problem.segments, segment, range);
      } else {
        if (range.size() > problem.first_rank) search(problem, segment, range);
        problem.pad(segment, range, lane_index(), WAVE_SIZE);
      }
    }
  }

  // Lane `l` holds the keys `l`, `l + WAVE_SIZE` and so on. Each round takes out the best one.
  static WW_DEVICE void search(const topk::Problem<Less>& problem, u64 segment, Range range) {
    Word ordinals[ITEMS];
    u32 remaining = 0;
    WW_UNROLL
    for (u32 i = 0; i < ITEMS; ++i) {
      const u32 position = i * WAVE_SIZE + lane_index();
      const bool exists = position < range.size();
      ordinals[i] = exists ? problem.order().ordinal(problem.keys[range.begin + position]) : 0;
      remaining |= u32(exists) << i;
    }

    const u32 k = u32(problem.wanted(range));
    for (u32 first_rank = 0; first_rank < k; first_rank += WAVE_SIZE) {
      const u32 ranks = min(k - first_rank, WAVE_SIZE);
      u32 own = 0;
      for (u32 round = 0; round < ranks; ++round) {
        const u32 position = best_position(ordinals, remaining);
        if (lane_index() == position % WAVE_SIZE) remaining ^= 1u << position / WAVE_SIZE;
        if (lane_index() == round) own = position;
      }
      if (lane_index() < ranks) problem.write(segment, range, first_rank + lane_index(), own);
    }
  }

  static WW_DEVICE u32 best_position(const Word (&ordinals)[ITEMS], u32 remaining) {
    Best own{~Word(0), LONGEST};
    WW_UNROLL
    for (u32 i = ITEMS; i-- > 0;) {
      if ((remaining >> i & 1) && ordinals[i] <= own.ordinal) {
        own = {ordinals[i], i * WAVE_SIZE + lane_index()};
      }
    }
    const auto better = [](Best a, Best b) {
      return a.ordinal < b.ordinal || (a.ordinal == b.ordinal && a.position < b.position) ? a : b;
    };
    return u32(wave_reduce(own, better).position);
  }
};

}  // namespace ww
