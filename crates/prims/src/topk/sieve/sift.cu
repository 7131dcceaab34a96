// Lists the candidates of `sieve.cuh`, in any order.
#include "prims/block/scan.cuh"
#include "prims/block/tile.cuh"
#include "prims/op.cuh"
#include "prims/topk/bound.cuh"
#include "prims/topk/plan.cuh"
#include "prims/topk/sieve/sieve.cuh"

namespace ww {

template <class Less, u32 ITEMS>
struct SiftCandidates {
  using Params = topk::Sieve<Less>;
  using Key = typename Params::Key;
  using Entry = typename Params::Entry;
  using Keys = WideTile<Key, ITEMS>;
  using Mask = typename Keys::Mask;

  // The splitters that may become the bound. Ranking all of them would take longer.
  static constexpr u32 PIVOTS = 64;

  struct Shared {
    Entry splitters[BLOCK_THREADS];
    u32 ranks[PIVOTS];
    BlockScan<u32> scan;
    u32 first_slot;
    u16 found[Keys::ITEMS];  // Indices in the tile.
  };

  static WW_DEVICE void run(const Params& sieve, Shared& shared) {
    await_earlier_work();
    if (sieve.len() == 0) return;
    const topk::Tiling<Keys> tiling(sieve.problem.keys.data, sieve.len());
    const auto prefetch_tile = [&](u32 tile) {
      if (is_prefetcher() && tile < tiling.tiles()) {
        prefetch(sieve.problem.keys, tiling.start(tile), tiling.count(tile));
      }
    };
    prefetch_tile(block_index());
    const Entry bound = choose_bound(sieve, shared);
    if (block_index() == 0 && thread_index() == 0) sieve.bound() = bound;

    for (u32 tile = block_index(); tile < tiling.tiles(); tile += block_count()) {
      const u32 start = tiling.start(tile), count = tiling.count(tile);
      // No later key can beat the best ordinal there is.
      if (bound.ordinal == 0 && start >= bound.position) return;
      if (sizeof(Key) <= 2) prefetch_tile(tile + block_count());
      list(sieve, shared, start, mask_better(sieve, bound, start, count));
    }
  }

  // How many splitters must beat the bound. A splitter is a result if any of its draws is, and
  // inclusion and exclusion to the third term bounds that chance from above.
  static WW_DEVICE u32 least_rank(const Params& sieve) {
    const f32 of_draw = min(f32(sieve.problem.k) / f32(sieve.len()), 1);
    const f32 hits = of_draw * f32(sieve.draws());
    const f32 chance = hits - hits * (hits - of_draw) / 2 + hits * hits * hits / 6;
    return u32(min(chance, 1) * f32(sieve.splitter_count)) + sieve.slack;
  }

  // The best pivot that enough splitters beat.
  static WW_DEVICE Entry choose_bound(const Params& sieve, Shared& shared) {
    const u32 count = sieve.splitter_count;
    expect(count <= BLOCK_THREADS, "there are more splitters than threads");
    if (thread_index() < count)
      shared.splitters[thread_index()] = sieve.splitters()[thread_index()];
    if (thread_index() < PIVOTS) shared.ranks[thread_index()] = 0;
    block_barrier();

    const u32 pivot = thread_index() % PIVOTS;
    if (pivot < count) {
      const Entry own = shared.splitters[pivot];
      u32 better = 0;
      for (u32 other = thread_index() / PIVOTS; other < count; other += BLOCK_THREADS / PIVOTS) {
        better += shared.splitters[other] < own;
      }
      atomic_add<Order::Relaxed, Scope::Block>(&shared.ranks[pivot], better);
    }
    block_barrier();

    // The rank above the pivot's number.
    constexpr u32 NONE = ~0u;
    const u32 least = least_rank(sieve);
    u32 best = NONE;
    WW_UNROLL
    for (u32 index = lane_index(); index < PIVOTS; index += WAVE_SIZE) {
      if (shared.ranks[index] >= least) best = min(best, shared.ranks[index] * PIVOTS + index);
    }
    best = wave_reduce(best, Min{});
    return best == NONE ? Entry::worst() : shared.splitters[best % PIVOTS];
  }

  // A bit for each of this thread's keys in a tile: whether it beats the bound.
  static WW_DEVICE Mask mask_better(const Params& sieve, Entry bound, u32 start, u32 count) {
    const Less order = sieve.problem.order();
    Keys keys;
    keys.load(sieve.problem.keys.data + start, count, 0);
    // Before the bound's position a tie is enough. Only one tile has both kinds of keys.
    const u32 early = min(max(bound.position, start) - start, count);
    Mask mask = 0;
    WW_NO_UNROLL
    for (u32 margin = early == 0; margin <= (early < count && bound.ordinal > 0); ++margin) {
      mask |= Mask(topk::mask_up_to(order, keys, Key(bound.ordinal - margin))) &
              Keys::mask_below(margin == 0 ? early : count);
    }
    return mask;
  }

  // A few threads may have found all the candidates, so the block shares them out. Their keys are
  // read again, from the cache, as a tile in registers cannot be indexed.
  static WW_DEVICE void list(const Params& sieve, Shared& shared, u32 start, Mask marked) {
    const Scanned<u32> slots = shared.scan.of_threads(popcount(marked), 0u, Sum{});
    const bool reserves = thread_index() == 0 && slots.total > 0;
    const u32 first_slot = reserves ? atomic_add(&sieve.candidate_count(), slots.total) : 0;
    WW_NO_UNROLL
    for (u32 slot = slots.before; marked != 0; ++slot, marked &= marked - 1) {
      const u32 bit = popcount(Mask(~marked & (marked - 1)));
      shared.found[slot] = u16(Keys::row_start(bit / Keys::LEN) + bit % Keys::LEN);
    }
    if (thread_index() == 0) shared.first_slot = first_slot;
    block_barrier();

    constexpr u32 BATCH = 4;
    const Span<Entry> candidates = sieve.candidates();
    // The count then shows that the list is incomplete.
    if (shared.first_slot + slots.total > candidates.capacity) return;
    WW_NO_UNROLL
    for (u32 first = thread_index(); first < slots.total; first += BATCH * BLOCK_THREADS) {
      Entry entries[BATCH];
      WW_UNROLL
      for (u32 i = 0; i < BATCH; ++i) {
        const u32 slot = min(first + i * BLOCK_THREADS, slots.total - 1);
        entries[i] = sieve.entry_at(start + shared.found[slot]);
      }
      WW_UNROLL
      for (u32 i = 0; i < BATCH; ++i) {
        const u32 slot = first + i * BLOCK_THREADS;
        if (slot < slots.total) candidates[shared.first_slot + slot] = entries[i];
      }
    }
  }
};

}  // namespace ww
