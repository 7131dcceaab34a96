// A block's best k of any number of keys, in one read of them.
#pragma once
#include "prims/block/tile.cuh"
#include "prims/order.cuh"
#include "prims/topk/board.cuh"
#include "prims/topk/bound.cuh"
#include "prims/topk/entries.cuh"
#include "prims/topk/plan.cuh"
#include "prims/topk/radix_select.cuh"

namespace ww::topk {

// The bits that are set in any of some words, and those that are clear in any.
struct SeenBits {
  u64 ones;
  u64 zeros;

  WW_DEVICE SeenBits operator|(SeenBits other) const {
    return {ones | other.ones, zeros | other.zeros};
  }
};

// Lives in shared memory, and collects the keys that beat a bound. When it is full it keeps about
// the best k, and the worst of those is the new bound. So the bound is never a guess, and soon few
// keys pass it.
template <class Less, u32 ITEMS>
class Shortlist {
  // As in `tuning/topk.rs`.
  static constexpr u32 ENTRIES_PER_THREAD = 8;
  static constexpr u32 CAPACITY = ENTRIES_PER_THREAD * BLOCK_THREADS;
  static constexpr u32 LISTS_PER_THREAD = 2;
  static constexpr u32 MOST_LISTS = LISTS_PER_THREAD * BLOCK_THREADS;

 public:
  using Key = typename Less::Key;
  using Entry = topk::Entry<Key>;
  using Board = topk::Board<Key, CAPACITY>;

  // Where the next entries come from.
  enum class Stage { Sample, Read, Lists };

  // A search for the best `k`, as every thread has it in registers. `k` is at most half the
  // capacity.
  struct Search {
    Stage stage;
    const void* source;
    u32 len;  // It exceeds every position.
    u32 k;
    u32 next;     // The wave's tile, or the rank in the lists.
    u32 pending;  // A mask of the thread's keys in that tile, or the number of open lists.
    u32 held = 0;
    Entry bound = Entry::worst();

    // Among `len` keys, which are at least `k`.
    static WW_DEVICE Search of_keys(const Key* keys, u32 len, u32 k) {
      return {Stage::Sample, keys, len, k, 0, ~0u};
    }

    // Among `count` sorted lists, padded to `k` with the worst entry. The positions that it gives
    // are indices of `lists`.
    static WW_DEVICE Search of_lists(const Entry* lists, u32 count, u32 k) {
      return {Stage::Lists, lists, count * k, k, 0, count};
    }
  };

  // Comes once, before the first search.
  WW_DEVICE void prepare() { select_.clear(); }

  // The results, in order. With a board, there can be fewer than k, and `search.held` tells how
  // many. All stages share one loop, as a short search mostly waits for its code.
  WW_DEVICE const Entry* find(Less order, Search& search, const Board& board) {
    expect(search.k <= search.len && search.k <= CAPACITY / 2, "the shortlist is too short");
    for (bool is_complete = false; !is_complete;) {
      is_complete = search.stage == Stage::Sample  ? sample(order, search, board)
                    : search.stage == Stage::Lists ? take_from_lists(search)
                                                   : read(order, search);
      // Keeping a few more than k takes fewer digits of the bound, but they must then be sorted.
      constexpr u32 SORTED_AT_ONCE = BLOCK_THREADS / 4;
      const u32 most = is_complete || search.stage == Stage::Lists
                           ? div_ceil(search.k, SORTED_AT_ONCE) * SORTED_AT_ONCE
                           : search.k + search.k / 8 + 16;
      if (search.held <= most) continue;

      Own own;
      WW_UNROLL
      for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
        own[i] = index_of(i) < search.held ? entries_[index_of(i)] : Entry::worst();
      }
      const bool is_sample = search.stage == Stage::Sample && !is_complete;
      const bool is_pooled = is_sample && board.words != nullptr;
      const Entry bound = find_bound(search, own, most, is_pooled ? board.end : search.len);
      search.bound = min(search.bound, is_pooled ? board.for_chunk(bound) : bound);
      if (is_sample) {
        // Its entries will be found again.
        search.held = 0;
        search.stage = Stage::Read;
      } else {
        drop_beyond_bound(search, own);
      }
    }
    return sort_entries<CAPACITY / 2>(entries_, search.held);
  }

 private:
  using Keys = WideTile<Key, ITEMS>;
  static_assert(ITEMS <= 32, "a thread's keys must fit a 32-bit mask");

  // A thread's share of a full list.
  using Own = Entry[ENTRIES_PER_THREAD];
  static WW_DEVICE u32 index_of(u32 own) { return own * BLOCK_THREADS + thread_index(); }

  // Each of the three ways to get entries ends with a barrier, and tells whether all have been
  // seen.

  // Takes the best of each column, in a few rows of keys. The k-th of those is a bound, and nearly
  // as good as the k-th of all these keys. The rows reach from end to end, where sorted keys have
  // their best.
  WW_DEVICE bool sample(Less order, Search& search, const Board& board) {
    constexpr u32 MOST_ROWS = 4;
    const Span<const Key> keys{static_cast<const Key*>(search.source), search.len};
    const u32 len = search.len;
    const u32 rows = min(max(len / CAPACITY, 1), MOST_ROWS);
    const u32 pitch = (len - CAPACITY) / max(rows - 1, 1);
    if (lane_index() == 0 && wave_index() < rows) prefetch(keys, wave_index() * pitch, CAPACITY);

    Own best;
    WW_UNROLL
    for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
      best[i] = {index_of(i), order.ordinal(keys[min(index_of(i), len - 1)])};
    }
    WW_NO_UNROLL
    for (u32 row = 1; row < rows; ++row) {
      const u32 first = row * pitch + thread_index();
      const Key* own = &keys[first];
      WW_UNROLL
      for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
        const Key ordinal = order.ordinal(own[i * BLOCK_THREADS]);
        if (ordinal < best[i].ordinal) best[i] = {first + i * BLOCK_THREADS, ordinal};
      }
    }
    if (board.words != nullptr) {
      expect(len > CAPACITY, "a chunk is too short for the board");
      WW_UNROLL
      for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) board.post(index_of(i), best[i]);
      board.meet();
      WW_UNROLL
      for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) best[i] = board.read(index_of(i));
    }
    WW_UNROLL
    for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) entries_[index_of(i)] = best[i];
    search.held = min(len, CAPACITY);
    block_barrier();
    return len <= CAPACITY;
  }

  // Takes the next few entries of each list that the bound has not passed. Such a list has all that
  // it gave among the best, so with each round there are fewer, and each gives more.
  WW_DEVICE bool take_from_lists(Search& search) {
    const u32 k = search.k, depth = search.next;
    const auto listed = [&](u32 index) {
      const Entry entry = static_cast<const Entry*>(search.source)[index];
      return Entry{entry.position == ~0u ? ~0u : index, entry.ordinal};
    };
    const auto goes_on = [&](Entry entry) {
      return entry.position != ~0u && !(search.bound < entry);
    };
    expect(search.pending <= MOST_LISTS, "there are too many lists to merge");
    if (depth == 0) {
      for (u32 list = thread_index(); list < search.pending; list += BLOCK_THREADS)
        open_[list] = u16(list);
      block_barrier();
    } else {
      search.pending =
          keep_lists(search.pending, [&](u32 list) { return goes_on(listed(list * k + depth)); });
      if (search.pending == 0) return true;
    }

    const u32 step = min((CAPACITY - search.held) / search.pending, k - depth);
    const u32 count = search.pending * step;
    Own own;
    u32 kept = 0;
    WW_UNROLL
    for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
      const u32 taken = min(index_of(i), count - 1);
      own[i] = listed(open_[taken / step] * k + depth + taken % step);
      if (index_of(i) < count && goes_on(own[i])) kept |= 1 << i;
    }
    hold(search, own, kept);
    search.next += step;
    return search.next == k;
  }

  // Takes the contenders among the keys. The waves meet only when the list is full.
  WW_DEVICE bool read(Less order, Search& search) {
    if (thread_index() == 0) reserved_ = search.held;
    block_barrier();

    // In their own order, every tile of a rising stretch would beat the bound. Multiples of an odd
    // number near the golden section visit all tiles, and spread evenly from the start. Bytes
    // cannot rise far, and tie so often that their own order is the best.
    const Key* keys = static_cast<const Key*>(search.source);
    const Tiling<Keys> tiling(keys, search.len);
    const u32 tile_bits = 32 - leading_zeros(max(tiling.tiles(), 2) - 1);
    const u32 stride = sizeof(Key) == 1 ? 1 : 0x9E3779B9u >> (32 - tile_bits) | 1;
    const u32 mask = (1u << tile_bits) - 1;
    constexpr u32 NO_TILE = ~0u;
    for (u32& tile = search.next; tile != NO_TILE;) {
      u32 next = tile;
      do next = (next + stride) & mask;
      while (next != 0 && next >= tiling.tiles());
      search.pending &= contenders(order, keys, search, tiling.start(tile), tiling.count(tile));
      if (!offer(order, keys, tiling.start(tile), search.pending)) break;
      tile = next == 0 ? NO_TILE : next;
      search.pending = ~0u;
    }
    block_barrier();
    search.held = min(reserved_, CAPACITY);
    return reserved_ <= CAPACITY;
  }

  // Adds those of the threads' entries that have a bit in `kept`.
  WW_DEVICE void hold(Search& search, const Own& own, u32 kept) {
    const Scanned<u32> added = scan_.of_threads(popcount(kept), 0u, Sum{});
    u32 slot = search.held + added.before;
    WW_UNROLL
    for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
      if (kept >> i & 1) entries_[slot++] = own[i];
    }
    search.held += added.total;
    block_barrier();
  }

  // Whether no key from `position` on can beat the bound.
  static WW_DEVICE bool is_hopeless(const Search& search, u32 position) {
    return search.bound.ordinal == 0 && position > search.bound.position;
  }

  // A bit for each of this thread's keys in a tile: whether it may beat the bound.
  static WW_DEVICE u32 contenders(Less order, const Key* source, const Search& search, u32 start,
                                  u32 count) {
    const u32 first = start + Keys::row_start(0);
    if (is_hopeless(search, first)) return 0;
    const Key worst = Key(search.bound.ordinal - (first > search.bound.position));
    Keys keys;
    keys.load(source + start, count, 0);
    return u32(mask_up_to(order, keys, worst) & Keys::mask_below(count));
  }

  // Takes the wave's `waiting` keys out of their masks and into the list, unless it gets too full.
  // They are read again, from the cache, as a tile in registers cannot be indexed.
  WW_DEVICE bool offer(Less order, const Key* keys, u32 start, u32& waiting) {
    const Scanned<u32> added = wave_scan(popcount(waiting), 0u, Sum{});
    const u32 first = shuffle(
        lane_index() == 0 ? atomic_add<Order::Relaxed, Scope::Block>(&reserved_, added.total) : 0,
        0);
    WW_NO_UNROLL
    for (u32 slot = first + added.before; waiting != 0 && slot < CAPACITY; ++slot) {
      const u32 bit = popcount(~waiting & (waiting - 1));
      waiting &= waiting - 1;
      const u32 position = start + Keys::row_start(bit / Keys::LEN) + bit % Keys::LEN;
      entries_[slot] = {position, order.ordinal(keys[position])};
    }
    return first + added.total <= CAPACITY;
  }

  // Narrows `cut` around the `nth` word, until at most `most` lie at or below it or no bit is left.
  // `word(i)` gives that of one of this thread's entries, which counts if `exists(i)`.
  template <class Word, class GetWord, class Exists>
  WW_DEVICE void cut_after(Cut<Word, u32>& cut, u32 nth, u32 most, GetWord word, Exists exists) {
    const auto is_open = [&] { return cut.unknown_bits > 0 && cut.before + cut.matching > most; };
    do {
      WW_UNROLL
      for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) select_.count(cut, word(i), exists(i));
      block_barrier();
      select_.narrow(cut, nth);

      // Wide keys that share one digit often share most.
      if constexpr (sizeof(Word) == sizeof(u64)) {
        if (!is_open()) return;
        SeenBits seen{0, 0};
        WW_UNROLL
        for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
          if (exists(i) && word(i) - cut.prefix <= cut.last() - cut.prefix)
            seen = seen | SeenBits{word(i), ~word(i)};
        }
        seen = seen_.reduce(seen, BitOr{});
        cut.unknown_bits = 64 - leading_zeros(seen.ones & seen.zeros);
        cut.prefix = seen.ones >> cut.unknown_bits << cut.unknown_bits;
      }
    } while (is_open());
  }

  // A bound that from k to `most` of the block's entries meet. No position exceeds `end`.
  WW_DEVICE Entry find_bound(const Search& search, const Own& own, u32 most, u32 end) {
    Cut<Key, u32> keys;
    cut_after(
        keys, search.k, most, [&](u32 i) { return Key(own[i].ordinal); },
        [&](u32 i) { return index_of(i) < search.held; });
    if (keys.before + keys.matching <= most) return {~0u, keys.last()};

    Cut<u32, u32> ties{32 - leading_zeros(end)};
    cut_after(
        ties, search.k - keys.before, most - keys.before, [&](u32 i) { return own[i].position; },
        [&](u32 i) { return own[i].ordinal == keys.prefix; });
    return {ties.last(), keys.prefix};
  }

  WW_DEVICE void drop_beyond_bound(Search& search, const Own& own) {
    u32 kept = 0;
    WW_UNROLL
    for (u32 i = 0; i < ENTRIES_PER_THREAD; ++i) {
      kept |= u32(index_of(i) < search.held && !(search.bound < own[i])) << i;
    }
    search.held = 0;
    hold(search, own, kept);
  }

  // Keeps those of the `open` lists for which `goes_on(list)`, and gives their number.
  template <class GoesOn>
  WW_DEVICE u32 keep_lists(u32 open, GoesOn goes_on) {
    u16 lists[LISTS_PER_THREAD];
    u32 kept = 0;
    WW_UNROLL
    for (u32 i = 0; i < LISTS_PER_THREAD; ++i) {
      lists[i] = open_[min(index_of(i), open - 1)];
      kept |= u32(index_of(i) < open && goes_on(lists[i])) << i;
    }
    Scanned<u32> slots = scan_.of_threads(popcount(kept), 0u, Sum{});
    WW_UNROLL
    for (u32 i = 0; i < LISTS_PER_THREAD; ++i) {
      if (kept >> i & 1) open_[slots.before++] = lists[i];
    }
    block_barrier();
    return slots.total;
  }

  Entry entries_[CAPACITY];
  u32 reserved_;  // The slots that waves have asked for, which may be more than there are.
  u16 open_[MOST_LISTS];
  RadixSelect<u32> select_;
  BlockScan<u32> scan_;
  BlockScan<SeenBits> seen_;
};

}  // namespace ww::topk
