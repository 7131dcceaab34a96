// A block's best k of any number of keys, in one read of them.
#pragma once
#include "prims/block/tile.cuh"
#include "prims/order.cuh"
#include "prims/topk/plan.cuh"
#include "prims/topk/radix_select.cuh"

namespace ww::topk {

// A key's place in the order of results. No two are equal.
template <class Ordinal>
struct Entry {
  Ordinal ordinal;
  u32 position;

  static WW_DEVICE Entry worst() { return {Ordinal(~Ordinal(0)), ~0u}; }

  WW_DEVICE bool operator<(const Entry& other) const {
    return ordinal < other.ordinal || (ordinal == other.ordinal && position < other.position);
  }
};

// A bit for each of a thread's keys: whether its ordinal is at most `worst`. Every key passes
// through here, so floats are compared as floats where they can be, in a quarter of the
// instructions.
template <class KeyBits, bool FLOAT_KEYS, class Keys, class Key>
WW_DEVICE u64 mask_up_to(KeyOrder<KeyBits, FLOAT_KEYS> order, const Keys& keys, Key worst) {
  if constexpr (FLOAT_KEYS && sizeof(Key) >= sizeof(f32)) {
    using Float = Choose<sizeof(Key) == sizeof(f32), f32, f64>;
    const Key from_lowest = worst ^ order.flip;
    if (from_lowest <= 2 * order.infinity) {
      const Float limit = bit_cast<Float>(from_lowest >= order.infinity
                                              ? from_lowest - order.infinity
                                              : order.SIGN | (order.infinity - from_lowest));
      if (order.flip == 0) {
        return keys.mask_where([&](Key key) { return bit_cast<Float>(key) <= limit; });
      }
      return keys.mask_where([&](Key key) { return !(bit_cast<Float>(key) < limit); });
    }
  }
  return keys.mask_where([&](Key key) { return order.ordinal(key) <= worst; });
}

// Lives in shared memory, and collects the keys that beat a bound. When it is full it keeps the
// best k, and the worst of those is the new bound. So the bound is never a guess, and soon few keys
// pass it.
template <class Less, u32 ITEMS>
class Shortlist {
  using Key = typename Less::Key;
  using Keys = WideTile<Key, ITEMS>;
  static_assert(ITEMS <= 32, "a thread's keys must fit a 32-bit mask");

  // As in `tuning/topk.rs`.
  static constexpr u32 ENTRIES_PER_THREAD = 8;
  static constexpr u32 CAPACITY = ENTRIES_PER_THREAD * BLOCK_THREADS;

  // One search, as every thread has it in registers.
  struct Search {
    const Key* keys;
    u32 len;
    u32 k;
    u32 held;
    Entry<Key> bound;
  };

 public:
  // Comes once, before the first search.
  WW_DEVICE void prepare() { select_.clear(); }

  // Finds the best `k` of `len` keys, in order. `k` is at most `len` and half the capacity.
  WW_DEVICE void search(Less order, const Key* keys, u32 len, u32 k) {
    expect(k <= len && k <= CAPACITY / 2, "the shortlist is too short");
    Search search{keys, len, k, 0, Entry<Key>::worst()};
    const Tiling<Keys> tiling(keys, len);

    // In their own order, every tile of a sorted input would beat the bound. Multiples of an odd
    // number near the golden section visit all tiles, and spread evenly from the start.
    const u32 tile_bits = 32 - leading_zeros(max(tiling.tiles(), 2) - 1);
    const u32 stride = 0x9E3779B9u >> (32 - tile_bits) | 1;
    const u32 mask = (1u << tile_bits) - 1;
    u32 tile = 0;
    do {
      u32 next = tile;
      do next = (next + stride) & mask;
      while (next != 0 && next >= tiling.tiles());
      // Memory stays busy while the block prunes.
      if (next != 0 && is_prefetcher()) {
        prefetch(Span<const Key>{keys, len}, tiling.start(next), tiling.count(next));
      }
      offer(order, search, tiling.start(tile), tiling.count(tile));
      tile = next;
    } while (tile != 0);
    prune(search);
    sort(k);
  }

  // Where among the keys the last search found `rank`.
  WW_DEVICE u32 position(u32 rank) const { return positions_[rank]; }

 private:
  WW_DEVICE Entry<Key> get(u32 index) const { return {ordinals_[index], positions_[index]}; }

  WW_DEVICE void set(u32 index, Entry<Key> entry) {
    ordinals_[index] = entry.ordinal;
    positions_[index] = entry.position;
  }

  // The barrier comes first, so that a thread's loads need not wait for the other threads.
  WW_DEVICE Scanned<u32> scan(u32 own) {
    block_barrier();
    return scan_.of_threads(own, 0u, Sum{});
  }

  // A bit for each of this thread's keys in a tile: whether it may beat the bound.
  static WW_DEVICE u32 contenders(Less order, const Search& search, u32 start, u32 count) {
    const bool loses_ties = start + Keys::row_start(0) > search.bound.position;
    if (loses_ties && search.bound.ordinal == 0) return 0;
    const Key worst = search.bound.ordinal - loses_ties;
    Keys keys;
    keys.load(search.keys + start, count, 0);
    return u32(mask_up_to(order, keys, worst) & Keys::mask_below(count));
  }

  // Adds a tile's contenders. They are read again, from the cache, as keeping the tile in registers
  // would halve the blocks that fit a multiprocessor.
  WW_DEVICE void offer(Less order, Search& search, u32 start, u32 count) {
    for (u32 waiting = ~0u;;) {
      waiting &= contenders(order, search, start, count);
      u32 own = popcount(waiting);
      Scanned<u32> added = scan(own);
      const u32 room = CAPACITY - search.held;
      const bool all_fit = added.total <= room;
      if (!all_fit) {
        // An equal share for every thread is a sample of the whole tile.
        own = min(own, room / BLOCK_THREADS);
        added = scan(own);
      }

      WW_NO_UNROLL
      for (u32 i = 0; i < own; ++i) {
        const u32 bit = 31 - leading_zeros(waiting);
        waiting ^= 1u << bit;
        const u32 position = start + Keys::row_start(bit / Keys::LEN) + bit % Keys::LEN;
        set(search.held + added.before + i, {order.ordinal(search.keys[position]), position});
      }
      search.held += added.total;
      if (all_fit) return;
      prune(search);
    }
  }

  // Narrows `cut` until exactly `nth` words lie at or below it, or no bit is left. `count(index)`
  // counts the word of an entry.
  template <class Word, class Count>
  WW_DEVICE void cut_after(const Search& search, Cut<Word>& cut, u64 nth, Count count) {
    do {
      for (u32 index = thread_index(); index < search.held; index += BLOCK_THREADS) count(index);
      block_barrier();
      select_.narrow(cut, nth);
    } while (cut.unknown_bits > 0 && cut.before + cut.matching > nth);
  }

  // A bound that exactly k of the entries meet.
  WW_DEVICE Entry<Key> find_bound(const Search& search) {
    Cut<Key> keys;
    cut_after(search, keys, search.k, [&](u32 index) { select_.count(keys, ordinals_[index]); });
    if (keys.before + keys.matching == search.k) return {keys.last(), ~0u};

    Cut<u32> ties{32 - leading_zeros(search.len)};
    cut_after(search, ties, search.k - keys.before, [&](u32 index) {
      if (ordinals_[index] == keys.prefix) select_.count(ties, positions_[index]);
    });
    return {keys.prefix, ties.last()};
  }

  // Keeps the best k entries.
  WW_DEVICE void prune(Search& search) {
    block_barrier();
    if (search.held <= search.k) return;
    search.bound = find_bound(search);

    Entry<Key> entries[ENTRIES_PER_THREAD];
    u32 kept = 0;
    WW_UNROLL
    for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
      const u32 index = i * BLOCK_THREADS + thread_index();
      entries[i] = index < search.held ? get(index) : Entry<Key>::worst();
      kept |= u32(index < search.held && !(search.bound < entries[i])) << i;
    }
    u32 next = scan_.of_threads(popcount(kept), 0u, Sum{}).before;
    WW_UNROLL
    for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
      if (kept >> i & 1) set(next++, entries[i]);
    }
    search.held = search.k;
    block_barrier();
  }

  // A bitonic sort in which every exchange points the same way, so absent entries need no padding.
  WW_DEVICE void sort(u32 len) {
    for (u32 run = 1; run < len; run *= 2) {
      for (u32 distance = run; distance > 0; distance /= 2) {
        const u32 partner_bits = distance == run ? 2 * run - 1 : distance;
        for (u32 pair = thread_index();; pair += BLOCK_THREADS) {
          const u32 low = 2 * pair - (pair & (distance - 1));
          if (low >= len) break;
          const u32 high = low ^ partner_bits;
          if (high >= len) continue;
          const Entry<Key> first = get(low), second = get(high);
          if (second < first) {
            set(low, second);
            set(high, first);
          }
        }
        block_barrier();
      }
    }
  }

  Key ordinals_[CAPACITY];
  u32 positions_[CAPACITY];
  RadixSelect select_;
  BlockScan<u32> scan_;
};

}  // namespace ww::topk
