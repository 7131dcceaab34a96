// Picks the splitters of `sieve.cuh`, and empties its list.
#include "prims/block/scan.cuh"
#include "prims/topk/sieve/sieve.cuh"

namespace ww {

// A thread loads ITEMS keys at a time.
template <class Less, u32 ITEMS>
struct DrawSplitters {
  using Params = topk::Sieve<Less>;
  using Entry = typename Params::Entry;
  using Shared = BlockScan<Entry>;

  static WW_DEVICE void run(const Params& sieve, Shared& shared) {
    await_earlier_work();
    const u32 len = sieve.len();
    if (len == 0) return;
    if (block_index() == 0 && thread_index() == 0) sieve.candidate_count() = 0;
    const u32 draws = sieve.draws();
    for (u32 splitter = block_index(); splitter < sieve.splitter_count; splitter += block_count()) {
      Entry best = Entry::worst();
      WW_NO_UNROLL
      for (u32 first = thread_index() * ITEMS; first < draws; first += BLOCK_THREADS * ITEMS) {
        WW_UNROLL
        for (u32 i = 0; i < ITEMS; ++i) {
          const u64 bits = topk::random_bits(sieve.seed, splitter, min(first + i, draws - 1));
          best = min(best, sieve.entry_at(scaled(bits, len)));
        }
      }
      best = shared.reduce(best, [](Entry a, Entry b) { return min(a, b); });
      if (thread_index() == 0) sieve.splitters()[splitter] = best;
      block_barrier();
    }
  }

  // `bits` as a fraction of `len`.
  static WW_DEVICE u32 scaled(u64 bits, u32 len) {
    return u32(((bits >> 32) * len + (u64(u32(bits)) * len >> 32)) >> 32);
  }
};

}  // namespace ww
