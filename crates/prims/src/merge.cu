// Merge of two sorted slices: cut the output into tiles, then merge each tile in a block.
#include "prims/block/merge_path.cuh"
#include "prims/block/stage.cuh"
#include "prims/order.cuh"

namespace ww {

// Finds how many keys of `a` come before each tile boundary of the output.
template <class Less, u32 TILE_ITEMS>
struct MergePartition {
  using Key = typename Less::Key;

  struct Params {
    Span<const Key> a;
    Span<const Key> b;
    Span<u64> splits;
    Span<u64> merged_len;  // Optional.
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const Less less;
    const u64 a_len = params.a.size();
    const u64 b_len = params.b.size();
    const u64 tiles = div_ceil(a_len + b_len, TILE_ITEMS);
    const u64 first = u64(block_index()) * BLOCK_THREADS + thread_index();
    if (first == 0 && params.merged_len.is_present()) params.merged_len[0] = a_len + b_len;

    for (u64 tile = first; tile <= tiles; tile += u64(block_count()) * BLOCK_THREADS) {
      const u64 diagonal = min(tile * TILE_ITEMS, a_len + b_len);
      params.splits[tile] =
          merge_path<TILE_ITEMS>(params.a.data, a_len, params.b.data, b_len, diagonal, less);
    }
  }
};

template <class Less, class Value, u32 ITEMS>
struct MergeTiles {
  using Key = typename Less::Key;
  static constexpr bool HAS_VALUES = !IS_SAME<Value, Nothing>;
  static constexpr u32 TILE_ITEMS = BLOCK_THREADS * ITEMS;

  struct Params {
    Span<const Key> a_keys;
    Span<const Key> b_keys;
    Span<const Value> a_values;
    Span<const Value> b_values;
    Span<const u64> splits;
    Span<Key> keys;
    Span<Value> values;
  };

  union Shared {
    Stage<Key, ITEMS> keys;
    Stage<Value, ITEMS> values;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const u64 len = params.a_keys.size() + params.b_keys.size();
    for (u64 tile = block_index(); tile * TILE_ITEMS < len; tile += block_count()) {
      merge_tile(params, shared, tile, len);
      block_barrier();
    }
  }

  static WW_DEVICE void prefetch_tile(const Params& params, u64 tile, u64 len) {
    if ((tile + 1) * TILE_ITEMS > len) return;
    const u64 a_first = params.splits[tile];
    const u32 a_count = u32(min(params.splits[tile + 1] - a_first, TILE_ITEMS));
    prefetch(params.a_keys, a_first, a_count);
    prefetch(params.b_keys, tile * TILE_ITEMS - a_first, TILE_ITEMS - a_count);
  }

  static WW_DEVICE void merge_tile(const Params& params, Shared& shared, u64 tile, u64 len) {
    const u32 count = items_in_tile(len, tile, TILE_ITEMS);

    // Find the tile's runs. Unsorted input can give splits that fall or leap, so bound them.
    const u64 first = tile * TILE_ITEMS;
    const u64 a_first = params.splits[tile];
    const u64 b_first = first - a_first;
    const u32 a_count = u32(min(max(params.splits[tile + 1], a_first) - a_first, count));
    const u32 b_count = count - a_count;

    if (is_prefetcher()) prefetch_tile(params, tile + 2 * PREFETCH_DISTANCE, len);

    // Merge the keys, ITEMS neighbours a thread.
    const RunPair runs =
        shared.keys.load({params.a_keys, a_first, a_count}, {params.b_keys, b_first, b_count});
    const u32 diagonal = min(thread_index() * ITEMS, count);
    Key keys[ITEMS];
    u32 sources[ITEMS];
    merge_serially(shared.keys.items(), runs, diagonal, Less{}, keys, sources);
    shared.keys.store(keys, &params.keys[first], count);

    // Send each value where its key went.
    if constexpr (HAS_VALUES) {
      block_barrier();
      const RunPair value_runs = shared.values.load({params.a_values, a_first, a_count},
                                                    {params.b_values, b_first, b_count});
      const u32 a_shift = value_runs.a_begin - runs.a_begin;
      const u32 b_shift = value_runs.b_begin - runs.b_begin;
      Value values[ITEMS];
      WW_UNROLL
      for (u32 i = 0; i < ITEMS; ++i) {
        const u32 source = sources[i] + (sources[i] < runs.a_end ? a_shift : b_shift);
        values[i] = shared.values.items()[diagonal + i < count ? source : 0];
      }
      shared.values.store(values, &params.values[first], count);
    }
  }
};

}  // namespace ww
