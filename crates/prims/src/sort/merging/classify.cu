// Lists the segments of a merge sort by size. The lists' order depends on timing, but no result
// does.
#include "prims/sort/merging/plan.cuh"

namespace ww {

template <class Plan>
struct ClassifySegments {
  struct Params {
    Plan plan;  // Its counts are zeroed, but for what `SortTiny` has told.
  };

  struct Shared {
    u32 counts[Plan::CLASSES];
    u64 starts[Plan::CLASSES];
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const Plan& plan = params.plan;
    if (plan.counts[Plan::HAS_LISTED] == 0) return;
    const u64 len = plan.items.size();
    const u64 count = plan.segments.count(len);
    const u64 stride = u64(block_count()) * BLOCK_THREADS;
    for (u64 first = u64(block_index()) * BLOCK_THREADS; first < count; first += stride) {
      const u64 index = first + thread_index();
      const Range segment = index < count ? plan.segments.range(index, len) : Range{};
      list_short(plan, shared, segment);
      plan.list_if_long(segment);
    }
  }

  // The block reserves room in each class at once.
  static WW_DEVICE void list_short(const Plan& plan, Shared& shared, Range segment) {
    const bool owns_class = thread_index() < Plan::CLASSES;
    const bool is_short = segment.size() > Plan::TINY_ITEMS && segment.size() <= Plan::TILE_ITEMS;
    const u32 size_class = Plan::class_of(segment.size());
    if (owns_class) shared.counts[thread_index()] = 0;
    block_barrier();
    const u32 rank =
        is_short ? atomic_add<Order::Relaxed, Scope::Block>(shared.counts + size_class, 1) : 0;
    block_barrier();
    if (owns_class && shared.counts[thread_index()] > 0) {
      shared.starts[thread_index()] =
          atomic_add(&plan.counts[thread_index()], shared.counts[thread_index()]);
    }
    block_barrier();
    if (!is_short) return;

    // Only segments that overlap can overfill a list.
    const u64 index = shared.starts[size_class] + rank;
    if (index >= plan.class_room(size_class)) {
      return plan.segments.fault.raise(Fault::IndexOutOfRange);
    }
    plan.short_list[plan.class_start(size_class) + index] =
        segment.begin << Plan::SIZE_BITS | segment.size();
  }
};

}  // namespace ww
