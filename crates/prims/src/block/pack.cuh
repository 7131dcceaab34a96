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

// Where a compaction's results go: items, and their number. Either may be absent.
template <class T>
struct CountedOutput {
  Span<T> items;
  Span<u64> len;

  // Items for which there is no room are dropped.
  WW_DEVICE void put(u64 rank, const T& item) const {
    if (rank < items.capacity) items[rank] = item;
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

// Packs a wave's run of a tile of type `Items`, row after row, in order.
template <class Items, class T>
class WavePacker {
 public:
  // `keep` has a bit for each of this thread's items, row by row.
  WW_DEVICE WavePacker(u64 keep, T* packed) : keep_(keep), row_target_(packed) {}

  // The whole wave calls this. `item(i)` gives what to store for this lane's item `i` of the row.
  template <class Item>
  WW_DEVICE void pack_row(u32 row, Item item) {
    const u32 row_keep = u32(keep_ >> row * Items::LEN) & ((1 << Items::LEN) - 1);
    const u32 through_lane = wave_inclusive_scan(popcount(row_keep), Sum{});
    T* next = row_target_ + through_lane - popcount(row_keep);
    WW_UNROLL
    for (u32 i = 0; i < Items::LEN; ++i) {
      if (row_keep >> i & 1) *next++ = item(i);
    }
    row_target_ += shuffle(through_lane, WAVE_SIZE - 1);
  }

 private:
  u64 keep_;
  T* row_target_;
};

}  // namespace ww
