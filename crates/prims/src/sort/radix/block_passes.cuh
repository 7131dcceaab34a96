// Radix passes by one block alone, for buckets that the finish cannot sort with bins.
#pragma once
#include "prims/sort/radix/plan.cuh"
#include "prims/sort/radix/scatter.cuh"

namespace ww {

// Lives in shared memory.
template <class Job, u32 ITEMS>
class BlockPasses {
 public:
  // Sorts `extent` by `digits` into the Result. Home is the block's to use, as the buckets are Away
  // whenever the wide indices hold Home. Ends with a block barrier.
  WW_DEVICE void sort(const Job& job, Place from, Extent extent, DigitSet digits) {
    const u64 tiles = div_ceil(extent.len, TILE_ITEMS);
    u64 ordered_bits = 0;
    while (from != Place::Result) {
      typename Job::Digit digit{};
      if (!digits.is_empty()) {
        digit = job.digit(digits.lowest());
        digits.remove(digits.lowest());
      }
      // A single tile is read whole before it is written, so it can stay where it is.
      const Place other = from == Place::Away ? Place::Home : Place::Away;
      const bool can_end = digits.is_empty() && (tiles == 1 || from == Place::Away);
      const Place to = can_end ? Place::Result : tiles == 1 ? from : other;
      if (thread_index() == 0) pass_ = {extent, digit, ordered_bits, from, to};
      block_barrier();

      Runs runs{tiles == 1, tiles == 1 ? 0 : start_of_own_digit(job)};
      for (u64 tile = 0; tile < tiles; ++tile) {
        scatter_.prefetch_for(job, pass_, tile, tile + 1);
        scatter_.sort_tile(job, pass_, tile, runs);
        block_barrier();
      }
      ordered_bits |= u64(digit.mask) << digit.shift;
      from = to;
    }
  }

 private:
  using Key = typename Job::Key;
  static constexpr u32 TILE_ITEMS = Scatter<Job, ITEMS>::TILE_ITEMS;

  // Each tile's run of a digit follows the last one's.
  struct Runs {
    bool is_only_tile;
    u64 next;

    WW_DEVICE void announce(u32) const {}

    WW_DEVICE u64 start(u32 count, u32 start_in_tile) {
      next += count;
      return is_only_tile ? start_in_tile : next - count;
    }
  };

  // The items whose digit is below the thread's index. A bucket has far fewer than 2^32.
  WW_DEVICE u32 start_of_own_digit(const Job& job) {
    constexpr u32 BATCH = 8;
    const auto from = job.source(pass_.from, pass_.extent);
    const bool has_keys = job.has_keys_at(pass_.from);
    const Key* keys = in_global(from.keys);
    const auto key_at = [&](u64 index) {
      if constexpr (Job::LOOKS_UP_KEYS) {
        if (!has_keys) return job.keys.input[from.values[index]];
      }
      return keys[index];
    };
    const typename Job::Digit digit = pass_.digit;
    const u64 len = pass_.extent.len;
    if (digit.mask == 0) return 0;
    if (thread_index() < DIGITS) counts_[thread_index()] = 0;
    block_barrier();
    for (u64 first = 0; first < len; first += BATCH * BLOCK_THREADS) {
      if (has_keys && is_prefetcher()) {
        prefetch(Span<const Key>{keys, len}, first + 2 * TILE_ITEMS, BATCH * BLOCK_THREADS);
      }
      const u64 own = first + thread_index();
      Key batch[BATCH];
      WW_UNROLL
      for (u32 i = 0; i < BATCH; ++i) batch[i] = key_at(min(own + i * BLOCK_THREADS, len - 1));
      WW_UNROLL
      for (u32 i = 0; i < BATCH; ++i) {
        const bool is_key = own + i * BLOCK_THREADS < len;
        atomic_add<Order::Relaxed, Scope::Block>(counts_ + digit(batch[i]), is_key);
      }
    }
    block_barrier();
    const u32 count = thread_index() < DIGITS ? counts_[thread_index()] : 0;
    return scan_.of_threads(count, 0u, Sum{}).before;
  }

  Scatter<Job, ITEMS> scatter_;
  Pass<Job> pass_;
  u32 counts_[DIGITS];
  BlockScan<u32> scan_;
};

}  // namespace ww
