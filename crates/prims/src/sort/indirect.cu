// Takes items in the order found so far: a word of each key to sort by next, or the items
// themselves.
#include "prims/sort/fields.cuh"

namespace ww {

template <class Fields>
struct WordOf {
  u32 index;

  template <class Key>
  WW_DEVICE u64 operator()(const Key& key) const {
    return Fields::word(key, index);
  }
};

template <class Item, class Map, class Index, u32 ITEMS>
struct TakeInOrder {
  using Result = decltype(Map{}(Item{}));
  static constexpr u32 TILE_ITEMS = BLOCK_THREADS * ITEMS;

  struct Params {
    Span<const u8> unsorted;  // The sort's input. Only its length is used.
    Span<const Item> items;
    Span<const Index> order;  // Absent for the order that the items have.
    Packed map;
    Span<Result> results;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 len = params.unsorted.size();
    const Map map = params.map.template as<Map>();
    for (u64 tile = block_index(); tile * TILE_ITEMS < len; tile += block_count()) {
      const u64 first = tile * TILE_ITEMS + thread_index();
      Result results[ITEMS];
      WW_UNROLL
      for (u32 i = 0; i < ITEMS; ++i) {
        const u64 place = min(first + i * BLOCK_THREADS, len - 1);
        results[i] = map(params.items[params.order.is_present() ? params.order[place] : place]);
      }
      WW_UNROLL
      for (u32 i = 0; i < ITEMS; ++i) {
        const u64 place = first + i * BLOCK_THREADS;
        if (place < len) params.results[place] = results[i];
      }
    }
  }
};

}  // namespace ww
