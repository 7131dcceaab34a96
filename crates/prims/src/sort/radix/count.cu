// Counts the values of every digit of a radix sort, in one read of the keys.
#include "prims/block/tile.cuh"
#include "prims/sort/radix/job.cuh"

namespace ww {

// Shared memory has COPIES of each counter, side by side. With one for each bank, the lanes of a
// wave never collide, whatever their digits.
template <class Less, u32 ITEMS, u32 COPIES>
struct CountDigits {
  using Key = typename Less::Key;
  using Keys = WideTile<Key, ITEMS>;
  static constexpr u32 MOST_DIGITS = sizeof(Key);

  using Params = SortJob<Less, Nothing, true>;  // It ignores the values, whatever their type.

  struct Shared {
    u32 counters[MOST_DIGITS * DIGITS * COPIES];
  };

  static WW_DEVICE void run(const Params& job, Shared& shared) {
    await_earlier_work();
    const u64 len = job.len();
    if (u64(block_index()) * Keys::ITEMS >= len) return;
    for (u32 i = thread_index(); i < MOST_DIGITS * DIGITS * COPIES; i += BLOCK_THREADS) {
      shared.counters[i] = 0;
    }
    block_barrier();

    // Count this block's tiles.
    u32* own_copy = shared.counters + thread_index() % COPIES;
    for (u64 tile = block_index(); tile * Keys::ITEMS < len; tile += block_count()) {
      const u32 count = items_in_tile(len, tile, Keys::ITEMS);
      Keys keys;
      keys.load(&job.keys.input[tile * Keys::ITEMS], count, 0);
      keys.for_each([&](Key key, u32 index) {
        const Key bits = job.bits_of(key) >> job.lowest_bit;
        WW_UNROLL
        for (u32 digit = 0; digit < MOST_DIGITS; ++digit) {
          const u32 bin = digit * DIGITS + u32(bits >> digit * DIGIT_BITS) % DIGITS;
          if (index < count) atomic_add<Order::Relaxed, Scope::Block>(own_copy + bin * COPIES, 1);
        }
      });
    }
    block_barrier();

    // Add up the copies. Each thread starts at another one, to stay in its own bank.
    for (u32 bin = thread_index(); bin < job.digits * DIGITS; bin += BLOCK_THREADS) {
      u64 sum = 0;
      for (u32 copy = 0; copy < COPIES; ++copy) {
        sum += shared.counters[bin * COPIES + (copy + bin) % COPIES];
      }
      if (sum != 0) atomic_add(&job.counts[bin], sum);
    }
  }
};

}  // namespace ww
