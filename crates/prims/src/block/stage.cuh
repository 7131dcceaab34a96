// Runs that start anywhere, moved between global and shared memory with wide accesses.
#pragma once
#include "prims/block/merge_path.cuh"
#include "prims/block/tile.cuh"

namespace ww {

// A part of a slice.
template <class T>
struct Run {
  Span<const T> slice;
  u64 first;
  u32 count;

  // The items between the last aligned address and the run.
  WW_DEVICE u32 lead() const {
    return reinterpret_cast<u64>(slice.data + first) / sizeof(T) % WIDEST_LEN<T>;
  }

  // The aligned vectors that cover the run.
  WW_DEVICE u32 vectors() const { return div_ceil(lead() + count, WIDEST_LEN<T>); }

  WW_DEVICE bool vectors_are_in_bounds() const {
    return lead() <= first && first - lead() + vectors() * WIDEST_LEN<T> <= slice.capacity;
  }
};

// Lives in shared memory, and holds a tile of ITEMS items a thread. An odd ITEMS keeps the threads'
// stretches in different banks.
template <class T, u32 ITEMS>
class Stage {
 public:
  static constexpr u32 TILE_ITEMS = BLOCK_THREADS * ITEMS;

  WW_DEVICE const T* items() const { return items_; }

  // Loads two runs that together fit a tile, each as far from an aligned address as it was.
  WW_DEVICE RunPair load(const Run<T>& a, const Run<T>& b) {
    const u32 b_begin = a.vectors() * LEN + b.lead();
    if (a.vectors_are_in_bounds() && b.vectors_are_in_bounds()) {
      load_vectors(a, b);
    } else {
      load_items(a, items_ + a.lead());
      load_items(b, items_ + b_begin);
    }
    block_barrier();
    return {a.lead(), a.lead() + a.count, b_begin, b_begin + b.count};
  }

  // Stores the first `count` items of a tile of which each thread has ITEMS neighbours.
  WW_DEVICE void store(const T (&own)[ITEMS], T* target, u32 count) {
    block_barrier();
    WW_UNROLL
    for (u32 i = 0; i < ITEMS; ++i) items_[thread_index() * ITEMS + i] = own[i];
    block_barrier();
    if (count == TILE_ITEMS && is_vector_aligned<LEN>(target)) {
      WW_UNROLL
      for (u32 round = 0; round < ROUNDS; ++round) {
        const u32 index = (round * BLOCK_THREADS + thread_index()) * LEN;
        if (index < TILE_ITEMS) store_vector(target + index, load_vector<LEN>(items_ + index));
      }
    } else {
      for (u32 i = thread_index(); i < count; i += BLOCK_THREADS) target[i] = items_[i];
    }
  }

 private:
  static constexpr u32 LEN = WIDEST_LEN<T>;
  // Each of two runs can have a partly used vector at each end.
  static constexpr u32 MOST_VECTORS = TILE_ITEMS / LEN + 4;
  static constexpr u32 ROUNDS = (MOST_VECTORS + BLOCK_THREADS - 1) / BLOCK_THREADS;

  WW_DEVICE void load_vectors(const Run<T>& a, const Run<T>& b) {
    const u32 a_items = a.vectors() * LEN;
    const u32 all_items = a_items + b.vectors() * LEN;
    const T* a_source = a.slice.data + a.first - a.lead();
    const T* b_source = b.slice.data + b.first - b.lead();
    // All loads are in flight before the first store needs one.
    using Words = AlignedWords<LEN * sizeof(T)>;
    Words loaded[ROUNDS];
    WW_UNROLL
    for (u32 round = 0; round < ROUNDS; ++round) {
      const u32 index = (round * BLOCK_THREADS + thread_index()) * LEN;
      const T* source = index < a_items ? a_source + index : b_source + (index - a_items);
      if (index < all_items) {
        loaded[round] = bit_cast<Words>(load_vector<LEN>(source));
      }
    }
    WW_UNROLL
    for (u32 round = 0; round < ROUNDS; ++round) {
      const u32 index = (round * BLOCK_THREADS + thread_index()) * LEN;
      if (index < all_items) store_vector(items_ + index, bit_cast<Vector<T, LEN>>(loaded[round]));
    }
  }

  static WW_DEVICE void load_items(const Run<T>& run, T* target) {
    for (u32 i = thread_index(); i < run.count; i += BLOCK_THREADS) {
      target[i] = run.slice[run.first + i];
    }
  }

  // A serial merge reads up to ITEMS items past its runs.
  alignas(WIDEST_ACCESS) T items_[MOST_VECTORS * LEN + ITEMS + 1];
};

}  // namespace ww
