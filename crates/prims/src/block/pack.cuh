// Some of a wave's items, put next to each other in shared memory.
#pragma once
#include "prims/block/scan.cuh"
#include "prims/op.cuh"

namespace ww {

template <class First, class Second>
struct Couple {
  First first;
  Second second;
};

// A T's bytes with an alignment of at most 4, so that a `Couple` has little padding.
template <class T, class Word = typename AlignedWords<sizeof(T)>::Word>
using WordsOf = Vector<Word, sizeof(T) / sizeof(Word)>;

// Where a compaction's results go: items, and their number. Either may be absent.
template <class T>
struct CountedOutput {
  Span<T> items;
  Span<u64> len;

  // Items for which there is no room are dropped.
  WW_DEVICE void put(u64 rank, const T& item) const {
    if (rank < items.capacity) items[rank] = item;
  }

  // The whole wave puts `item(i)` at `first_rank + i`, for each `i` below `count`.
  template <class Item>
  WW_DEVICE void put_all(u64 first_rank, u32 count, Item item) const {
    const u64 start = min(first_rank, items.capacity);
    const u32 fitting = u32(min(items.capacity - start, count));
    T* target = items.data + start;
    for (u32 i = lane_index(); i < fitting; i += WAVE_SIZE) target[i] = item(i);
  }

  // One thread calls this.
  WW_DEVICE void report(u64 total, FaultFlag fault) const {
    if (len.is_present()) len[0] = total;
    if (total > items.capacity) fault.raise(Fault::OutputTooSmall);
  }
};

// Where in a tile of type `Items` the item is that has this `bit` of the thread's mask.
template <class Items>
WW_DEVICE u32 position_of_bit(u32 bit) {
  return Items::row_start(bit / Items::LEN) + bit % Items::LEN;
}

// The same for the lowest bit that is set in `mask`. With none, it is the tile's end.
template <class Items>
WW_DEVICE u32 position_of_first_bit(u64 mask) {
  return mask == 0 ? Items::ITEMS : position_of_bit<Items>(popcount(~mask & (mask - 1)));
}

// Packs a `WaveTile` of type `Items`, row after row, in order.
template <class Items, class T>
class WavePacker {
 public:
  // `keep` has a bit for each of this thread's items, row by row. `held` counts what is in
  // `packed`, which is aligned for the widest access.
  WW_DEVICE WavePacker(typename Items::Mask keep, T* packed, u32& held)
      : keep_(keep), packed_(packed), held_(held) {}

  // The whole wave calls this. `item(i)` gives what to store for this lane's item `i` of the row.
  template <class Item>
  WW_DEVICE void pack_row(u32 row, Item item) {
    if (row % ROWS_IN_WORD == 0) count_from(row);
    const u32 shift = row % ROWS_IN_WORD * COUNT_BITS;
    T* next = packed_ + held_ + (counts_.before >> shift & COUNT_MASK);
    WW_UNROLL
    for (u32 i = 0; i < Items::LEN; ++i) {
      // Neighbouring lanes collide in the banks, so a struct is stored whole and not by field.
      if (kept_in(row) >> i & 1) store_vector(next++, Vector<T, 1>{{item(i)}});
    }
    held_ += counts_.total >> shift & COUNT_MASK;
  }

 private:
  // The counts of several rows share a word, and so a scan.
  static constexpr u32 COUNT_BITS = Items::LEN * WAVE_SIZE < 256 ? 8 : 16;
  static constexpr u32 COUNT_MASK = (1 << COUNT_BITS) - 1;
  static constexpr u32 ROWS_IN_WORD = 32 / COUNT_BITS;

  WW_DEVICE u32 kept_in(u32 row) const {
    return u32(keep_ >> row * Items::LEN) & ((1 << Items::LEN) - 1);
  }

  WW_DEVICE void count_from(u32 row) {
    u32 own = 0;
    WW_UNROLL
    for (u32 i = 0; i < ROWS_IN_WORD; ++i) {
      if (row + i < Items::ROWS) own += popcount(kept_in(row + i)) << i * COUNT_BITS;
    }
    const u32 through_lane = wave_inclusive_scan(own, Sum{});
    counts_ = {through_lane - own, shuffle(through_lane, WAVE_SIZE - 1)};
  }

  typename Items::Mask keep_;
  T* packed_;
  u32& held_;
  Scanned<u32> counts_;
};

}  // namespace ww
