// Top-k for a k that fits shared memory, in one launch and one read of the keys.
//
// A block finds the best k of its job. The chunks of a split segment leave theirs as sorted lists,
// side by side, and the last to finish searches those. Among equal keys the order in the lists is
// that of the input, so it breaks ties the same way.
#include "prims/topk/problem.cuh"
#include "prims/topk/shortlist.cuh"

namespace ww {

template <class Less, u32 ITEMS>
struct TopFew {
  using Key = typename Less::Key;

  struct Params {
    topk::Problem<Less> problem;
    topk::Plan plan;
    Span<Key> list_keys;  // k for each chunk.
    Span<u64> list_positions;
  };

  struct Shared {
    topk::Job job;
    topk::Shortlist<Less, ITEMS> best;
    topk::Arrival arrival;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const auto& problem = params.problem;
    problem.report_len();
    shared.best.prepare();
    params.plan.for_each_job(problem, shared.job, [&](const topk::Job& job) {
      const u32 k = u32(problem.wanted(job.range));
      const Key* keys = problem.keys.data + job.range.begin + job.positions.begin;
      u32 len = u32(job.positions.size());

      // The second round, if there is one, searches the lists. One call keeps the code small.
      for (bool must_list = job.is_split();; must_list = false) {
        shared.best.search(problem.order(), keys, len, k);
        if (!must_list) break;
        for (u32 rank = thread_index(); rank < k; rank += BLOCK_THREADS) {
          const u64 slot = (job.first_chunk + job.part) * k + rank;
          params.list_keys[slot] = keys[shared.best.position(rank)];
          params.list_positions[slot] = job.positions.begin + shared.best.position(rank);
        }
        if (!shared.arrival.is_last(params.plan, job)) return;
        keys = &params.list_keys[job.first_chunk * k];
        len = job.parts * k;
      }

      for (u32 rank = thread_index(); rank < k; rank += BLOCK_THREADS) {
        const u32 found = shared.best.position(rank);
        const u64 slot = job.first_chunk * k + found;
        const u64 position = job.is_split() ? params.list_positions[slot] : found;
        problem.write(job.segment, job.range, rank, position);
      }
      problem.pad(job.segment, job.range, thread_index(), BLOCK_THREADS);
    });
  }
};

}  // namespace ww
