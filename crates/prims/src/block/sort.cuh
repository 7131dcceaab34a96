// A stable merge sort of many short runs at once, or of one long one, in shared memory.
#pragma once
#include "prims/block/merge_path.cuh"

namespace ww {

// Each thread has ITEMS neighbouring places of a tile, and each group of 2^levels threads sorts the
// keys at the start of its places. An odd ITEMS keeps the threads in different banks.
//
// If TRACKS, `origins` gets the place from which each sorted key came.
template <class Key, u32 ITEMS, bool TRACKS>
class BlockSort {
 public:
  static constexpr u32 TILE_ITEMS = BLOCK_THREADS * ITEMS;
  // The length of both arrays. A serial merge reads past its runs.
  static constexpr u32 ROOM = TILE_ITEMS + ITEMS + 1;
  static_assert(ROOM <= 0xFFFF);

  WW_DEVICE BlockSort(Key* keys, u16* origins) : keys_(keys), origins_(origins) {}

  // The keys of this thread's group end at the place `end`. Starts and ends with a block barrier.
  template <class Less>
  WW_DEVICE void sort(u32 levels, u32 end, Less less) const {
    block_barrier();
    if (first() < end) sort_own(end - first(), less);
    WW_NO_UNROLL
    for (u32 level = 0; level < levels; ++level) merge_runs(level, end, less);
    block_barrier();
  }

 private:
  struct Own {
    Key keys[ITEMS];
    u32 origins[ITEMS];
  };

  static WW_DEVICE u32 first() { return thread_index() * ITEMS; }

  template <class Less>
  WW_DEVICE void sort_own(u32 count, Less less) const {
    // Pad with copies of the greatest key, which a stable sort leaves at the end.
    Own own;
    Key greatest = keys_[first()];
    WW_UNROLL
    for (u32 i = 0; i < ITEMS; ++i) {
      own.keys[i] = i < count ? keys_[first() + i] : greatest;
      own.origins[i] = first() + (i < count ? i : 0);
      if (less(greatest, own.keys[i])) greatest = own.keys[i];
    }

    // Odd-even transposition swaps only neighbours, so it is stable.
    WW_UNROLL
    for (u32 round = 0; round < ITEMS; ++round) {
      WW_UNROLL
      for (u32 i = round % 2; i + 1 < ITEMS; i += 2) {
        const bool is_reversed = less(own.keys[i + 1], own.keys[i]);
        swap_if(is_reversed, own.keys[i], own.keys[i + 1]);
        if constexpr (TRACKS) swap_if(is_reversed, own.origins[i], own.origins[i + 1]);
      }
    }
    store(own);
  }

  // Merges pairs of runs that have 2^level threads each.
  template <class Less>
  WW_DEVICE void merge_runs(u32 level, u32 end, Less less) const {
    const u32 begin = (thread_index() & ~0u << (level + 1)) * ITEMS;
    const u32 middle = begin + (ITEMS << level);
    const RunPair runs{begin, middle, middle, min(middle + (ITEMS << level), end)};
    const bool has_work = max(first(), middle) < end;
    Own own{};
    block_barrier();
    if (has_work) {
      merge_serially(keys_, runs, first() - begin, less, own.keys, own.origins);
      if constexpr (TRACKS) {
        WW_UNROLL
        for (u32& origin : own.origins) origin = origins_[origin];
      }
    }
    block_barrier();
    if (has_work) store(own);
  }

  WW_DEVICE void store(const Own& own) const {
    WW_UNROLL
    for (u32 i = 0; i < ITEMS; ++i) {
      keys_[first() + i] = own.keys[i];
      if constexpr (TRACKS) origins_[first() + i] = u16(own.origins[i]);
    }
  }

  template <class T>
  static WW_DEVICE void swap_if(bool swaps, T& left, T& right) {
    const T was_left = left;
    left = swaps ? right : left;
    right = swaps ? was_left : right;
  }

  Key* keys_;
  u16* origins_;
};

}  // namespace ww
