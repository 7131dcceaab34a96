// Keys that are sorted by their top digits, and so lie in buckets.
#pragma once
#include "prims/sort/radix/plan.cuh"

namespace ww {

template <class Job>
class Buckets {
 public:
  using Key = typename Job::Key;

  WW_DEVICE Buckets(const Job& job, Place place, DigitSet top)
      : job_(job),
        keys_(in_global(job.source(place, job.all()).keys)),
        low_bits_((Key(1) << job.shift_of(top.lowest())) - 1) {
    expect(job.has_keys_at(place), "the buckets lie where no keys are stored");
  }

  // The bits in which the keys of a bucket can differ.
  WW_DEVICE Key low_bits() const { return low_bits_; }

  // The lowest bits that a key can have in the bucket of the key at `index`.
  WW_DEVICE Key lowest_at(u64 index) const { return job_.bits_of(keys_[index]) & ~low_bits_; }

  // Where the bucket of the key at `index` ends, which is at `limit` at the latest. The lanes of a
  // wave search together: first in growing steps, as most buckets are small, then in shrinking
  // ones.
  WW_DEVICE u64 end_of(u64 index, u64 limit) const {
    const Key bucket = lowest_at(index);
    u64 end = index + 1;
    for (u64 step = FIRST_STEP;;) {
      const u64 probe = end + (lane_index() + 1) * step - 1;
      const u32 inside = popcount(ballot(probe < limit && lowest_at(probe) == bucket));
      end += inside * step;
      if (inside == WAVE_SIZE) {
        step *= WAVE_SIZE;
      } else if (step == 1) {
        return end;
      } else {
        step = div_ceil(step, WAVE_SIZE);
      }
    }
  }

 private:
  static constexpr u32 FIRST_STEP = 256;

  const Job& job_;
  const Key* keys_;
  Key low_bits_;
};

}  // namespace ww
