// Tiles in the order in which blocks start.
#pragma once

namespace ww {

// Lives in shared memory. A block that waits only for earlier tiles then waits only for blocks that
// are running, in whatever order the device starts them.
class Ticket {
 public:
  // Calls `work(tile)` with the whole block, for its share of `tiles`. `counter` starts at zero.
  // `work` must have a block barrier, and may reuse shared memory from one tile to the next.
  template <class Work>
  WW_DEVICE void for_each_tile(u64* counter, u64 tiles, Work work) {
    for (u64 turn = block_index(); turn < tiles; turn += block_count()) {
      if (thread_index() == 0) tile_ = atomic_add(counter, 1);
      block_barrier();
      work(u64(tile_));
    }
  }

 private:
  u64 tile_;
};

}  // namespace ww
