// Reductions with an operator that commutes. A few resident blocks take the tiles in turn.
#include "prims/block/tile.cuh"
#include "prims/op.cuh"
#include "prims/reduce/grid.cuh"

namespace ww {

template <class T>
struct ReduceParams {
  Span<const T> input;
  u64 identity;
  Span<T> value;
  Span<u32> index;  // For arg-reductions: one index of `index_words` words, the low one first.
  u32 index_words;
  Span<u64> partials;

  // Calls `visit(items, first)` for this block's tiles, which are padded with the identity.
  template <class Items, class Visit>
  WW_DEVICE void for_each_tile(Visit visit) const {
    const u64 len = input.size();
    for (u64 tile = block_index(); tile * Items::ITEMS < len; tile += block_count()) {
      const u64 first = tile * Items::ITEMS;
      Items items;
      items.load(&input[first], items_in_tile(len, tile, Items::ITEMS), from_bits<T>(identity));
      visit(items, first);
    }
  }
};

template <class T, class Op, u32 ITEMS>
struct Reduce {
  using Total = Wide<T>;
  using Items = WideTile<T, ITEMS>;
  using Params = ReduceParams<T>;
  using Shared = GridReduce<Total>;

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const Op op;
    const Total identity = widen(from_bits<T>(params.identity));
    Total own = identity;
    params.template for_each_tile<Items>([&](const Items& items, u64) {
      // A total for each tile keeps a float sum's rounding errors from piling up.
      Total of_tile = identity;
      items.for_each([&](T item, u32) { of_tile = op(of_tile, widen(item)); });
      own = op(own, of_tile);
    });
    shared.reduce(own, identity, op, params.partials,
                  [&](Total total) { params.value[0] = narrow<T>(total); });
  }
};

// The least or greatest item and its index. Op is Min or Max.
template <class T, class Op, u32 ITEMS>
struct ArgReduce {
  struct Found {
    u64 index;
    // As wide as the index, so that the struct has no padding.
    Choose<IS_FLOAT<T>, f64, Choose<IS_SAME<T, u64>, u64, i64>> value;
  };

  struct Better {
    WW_DEVICE Found operator()(Found a, Found b) const {
      const bool b_wins =
          Op::beats(b.value, a.value) || (!Op::beats(a.value, b.value) && b.index < a.index);
      return b_wins ? b : a;
    }
  };

  using Items = WideTile<T, ITEMS>;
  using Params = ReduceParams<T>;
  using Shared = GridReduce<Found>;

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const Found nothing{~u64(0), widen(from_bits<T>(params.identity))};
    Found own = nothing;
    params.template for_each_tile<Items>([&](const Items& items, u64 first) {
      // Padding can only tie with a real item, and then loses by its index.
      Wide<T> best = widen(items.get(0)[0]);
      u32 best_index = Items::row_start(0);
      items.for_each([&](T item, u32 index) {
        if (Op::beats(widen(item), best)) {
          best = widen(item);
          best_index = index;
        }
      });
      own = Better{}(own, {first + best_index, best});
    });

    shared.reduce(own, nothing, Better{}, params.partials, [&](Found found) {
      const bool is_empty = found.index == nothing.index;
      params.value[0] = is_empty ? from_bits<T>(params.identity) : params.input[found.index];
      for (u32 word = 0; word < params.index_words; ++word) {
        params.index.data[word] = u32(found.index >> 32 * word);
      }
    });
  }
};

}  // namespace ww
