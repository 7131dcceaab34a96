// Binary search, a needle a thread. The first steps of all searches read the same few items, which
// stay in the cache.
#include "prims/block/merge_path.cuh"
#include "prims/index.cuh"

namespace ww {

template <class Key, class Less>
struct SearchBounds {
  struct Params {
    Span<const Key> haystack;
    Span<const Key> needles;
    u64 haystack_row_len;
    u64 needle_row_len;
    Packed less;
    u32 is_upper;
    IndexSliceMut bounds;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const Less less = params.less.template as<Less>();
    const u64 haystack_len = params.haystack.size();
    const u64 len = params.needles.size();
    const u64 first = u64(block_index()) * BLOCK_THREADS + thread_index();
    for (u64 index = first; index < len; index += u64(block_count()) * BLOCK_THREADS) {
      const u64 row = index < params.needle_row_len ? 0 : index / params.needle_row_len;
      const u64 row_start = min(row * params.haystack_row_len, haystack_len);
      const u64 row_len = min(haystack_len - row_start, params.haystack_row_len);
      const Key needle = params.needles[index];
      const auto is_before = [&](u64 place) {
        const Key item = params.haystack[row_start + place];
        return params.is_upper ? !less(needle, item) : less(item, needle);
      };
      params.bounds.set(index, partition_point<u64>(0, row_len, is_before));
    }
  }
};

}  // namespace ww
