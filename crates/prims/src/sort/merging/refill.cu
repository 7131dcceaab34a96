// Follows a pass of an argsort that has room for one copy of its keys only. The pass has moved the
// indices alone, and this takes their keys from the input again.
#include "prims/sort/merging/plan.cuh"

namespace ww {

// A thread loads ITEMS keys at a time.
template <class Plan, class Key, class Index, u32 ITEMS>
struct RefillKeys {
  struct Params {
    Plan plan;
    Span<const Key> keys_in;
    Lodging<Key> keys;
    Lodging<Index> indices;
    u32 pass;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    await_earlier_work();
    const u64 count = params.plan.template piece_count<Plan::TILE_ITEMS>(params.pass);
    for (u64 index = block_index(); index < count; index += block_count()) {
      const Piece piece = params.plan.template piece<Plan::TILE_ITEMS>(params.pass, index);
      if (piece.passes_left > 1) {
        const u64 origin = params.plan.segments.index_origin(params.plan.long_tile(index).segment);
        refill(params, piece.items, params.indices.before(piece.passes_left - 1), origin);
      }
    }
  }

  static WW_DEVICE void refill(const Params& params, Range places, Span<Index> indices,
                               u64 origin) {
    WW_NO_UNROLL
    for (u64 first = places.begin + thread_index(); first < places.end;
         first += ITEMS * BLOCK_THREADS) {
      Key keys[ITEMS];
      WW_UNROLL
      for (u32 i = 0; i < ITEMS; ++i) {
        // A comparator that is no order can leave any index.
        const u64 source = origin + indices[min(first + i * BLOCK_THREADS, places.end - 1)];
        keys[i] = params.keys_in[min(source, params.keys_in.capacity - 1)];
      }
      WW_UNROLL
      for (u32 i = 0; i < ITEMS; ++i) {
        const u64 place = first + i * BLOCK_THREADS;
        if (place < places.end) params.keys.away[place] = keys[i];
      }
    }
  }
};

}  // namespace ww
