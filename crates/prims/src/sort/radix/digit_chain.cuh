// The look-back of a radix pass: for each digit, how many items go before a tile's.
#pragma once
#include "prims/block/rank.cuh"

namespace ww {

// One thread's view of the states of its digit, a word for each tile. A word has a stamp above a
// count. Stamps rise from pass to pass, so the states are zeroed only once for a whole sort.
class DigitChain {
 public:
  WW_DEVICE DigitChain(Span<u64> states, u32 pass, u32 digit)
      : states_(states.data + digit), own_(u64(2 * pass + 1) << COUNT_BITS) {}

  // The tile has `count` items with the digit.
  WW_DEVICE void publish_own(u64 tile, u64 count) const { post(tile, own_ | count); }

  // The next tile's items with the digit start at `end` in the output.
  WW_DEVICE void publish_end(u64 tile, u64 end) const { post(tile, inclusive() | end); }

  // Where the tile's items with the digit start in the output. The tile must not be the first.
  WW_DEVICE u64 wait_for_start(u64 tile) const {
    u64 start = 0;
    for (u64 nearest = tile - 1;; nearest -= BATCH) {
      // Ask for several states at once. The first tile's always ends the walk.
      u64 words[BATCH];
      WW_UNROLL
      for (u32 back = 0; back < BATCH; ++back) words[back] = peek(nearest - min(nearest, back));
      WW_UNROLL
      for (u32 back = 0; back < BATCH; ++back) {
        while (words[back] < own_) {
          pause();
          words[back] = peek(nearest - back);
        }
        start += words[back] & (ONE_STAMP - 1);
        if (words[back] >= inclusive()) return start;
      }
    }
  }

 private:
  static constexpr u32 COUNT_BITS = 56;
  static constexpr u64 ONE_STAMP = u64(1) << COUNT_BITS;
  static constexpr u32 BATCH = 4;

  WW_DEVICE u64 inclusive() const { return own_ + ONE_STAMP; }
  WW_DEVICE u64 peek(u64 tile) const { return atomic_load(states_ + tile * DIGITS); }
  WW_DEVICE void post(u64 tile, u64 word) const { atomic_store(states_ + tile * DIGITS, word); }

  u64* states_;
  u64 own_;
};

}  // namespace ww
