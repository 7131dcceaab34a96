// The last step of a reduction: from one value a thread to one for the launch.
#pragma once
#include "prims/block/scan.cuh"

namespace ww {

// Lives in shared memory. Each block leaves its total in `partials`, and the last to arrive
// combines them in order, so the result does not depend on which block that is.
template <class T>
class GridReduce {
 public:
  // One thread calls `finish(total)`. `partials` is a zeroed counter of two words, then room for a
  // T a block; a launch of one block needs none.
  template <class Op, class Finish>
  WW_DEVICE void reduce(T own, T identity, Op op, Span<u64> partials, Finish finish) {
    T total = scan_.reduce(own, op);
    if (block_count() > 1) {
      expect(2 * sizeof(u64) + block_count() * sizeof(T) <= partials.capacity * sizeof(u64),
             "the reduction has too little room for its blocks");
      T* totals = reinterpret_cast<T*>(partials.data + 2);
      if (thread_index() == 0) {
        totals[block_index()] = total;
        is_last_ = atomic_add<Order::AcqRel>(partials.data, 1) == block_count() - 1;
      }
      block_barrier();
      if (!is_last_) return;

      total = identity;
      const u32 share = div_ceil(block_count(), BLOCK_THREADS);
      const u32 end = min((thread_index() + 1) * share, block_count());
      for (u32 block = thread_index() * share; block < end; ++block) {
        total = op(total, totals[block]);
      }
      total = scan_.reduce(total, op);
    }
    if (thread_index() == 0) finish(total);
  }

 private:
  BlockScan<T> scan_;
  bool is_last_;
};

}  // namespace ww
