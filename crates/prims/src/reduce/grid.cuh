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

      total = combine(totals, identity, op);
    }
    if (thread_index() == 0) finish(total);
  }

 private:
  // Totals are grouped by their index alone. Blocks beyond a length on the device then add only
  // identities, and the result has the bits that it would have with a length on the host.
  template <class Op>
  WW_DEVICE T combine(const T* totals, T identity, Op op) {
    constexpr u32 SHARE = 4;
    T total = identity;
    for (u32 first = 0; first < block_count(); first += SHARE * BLOCK_THREADS) {
      T own = identity;
      WW_UNROLL
      for (u32 i = 0; i < SHARE; ++i) {
        const u32 block = first + thread_index() * SHARE + i;
        if (block < block_count()) own = op(own, totals[block]);
      }
      total = op(total, scan_.reduce(own, op));
      block_barrier();
    }
    return total;
  }

  BlockScan<T> scan_;
  bool is_last_;
};

}  // namespace ww
