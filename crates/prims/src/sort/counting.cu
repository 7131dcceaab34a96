// Sorts one short row of numbers: a key's place is the count of the keys that come before it.
//
// That work grows with the square of the length, but it is the same for any data, and it spreads
// over the whole device where a tile's sort has one block. Every block reads all the keys, and
// places as many as a wave has lanes.
#include "prims/block/tile.cuh"
#include "prims/order.cuh"

namespace ww {

// A Rust `ColumnParam`. Either end may be absent.
template <class T>
struct CountedColumn {
  Span<const T> from;
  Span<T> to;
};

// The row has at most ITEMS keys for each thread. If MAKES_INDICES, the values are their indices.
template <class Order, class Value, u32 ITEMS, bool MAKES_INDICES>
struct SortByCounting {
  static constexpr bool HAS_VALUES = !IS_SAME<Value, Nothing>;
  using Key = typename Order::Key;
  using Ordinal = Choose<sizeof(Key) == sizeof(u64), u64, u32>;
  static constexpr u32 LEN = WIDEST_LEN<Ordinal>;

  struct Params {
    Span<const Key> items;  // Only its length is used.
    u64 flip;
    u64 infinity;
    CountedColumn<Key> keys;
    CountedColumn<Value> values;
  };

  struct Shared {
    alignas(WIDEST_ACCESS) Ordinal ordinals[ITEMS * BLOCK_THREADS];
    u32 counts[BLOCK_WAVES][WAVE_SIZE];
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const u32 len = u32(params.items.size());
    expect(len <= ITEMS * BLOCK_THREADS, "a row is too long to be counted");
    load_ordinals(params, shared, len);
    WW_NO_UNROLL
    for (u32 first = block_index() * WAVE_SIZE; first < len; first += block_count() * WAVE_SIZE) {
      const u32 index = first + lane_index();
      const bool moves = wave_index() == 0 && index < len;
      const Key key = moves ? params.keys.from[index] : 0;
      const Value value = moves ? value_at(params, index) : Value{};

      block_barrier();
      shared.counts[wave_index()][lane_index()] = count_earlier(shared, first, len);
      block_barrier();
      if (!moves) continue;
      u32 place = 0;
      WW_UNROLL
      for (u32 wave = 0; wave < BLOCK_WAVES; ++wave) place += shared.counts[wave][lane_index()];
      if (params.keys.to.is_present()) params.keys.to[place] = key;
      if constexpr (HAS_VALUES) params.values.to[place] = value;
    }
  }

  // Places past the end get the last ordinal, so they precede no key.
  static WW_DEVICE void load_ordinals(const Params& params, Shared& shared, u32 len) {
    const Order order(params.flip, params.infinity);
    Key keys[ITEMS];
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      const u32 index = row * BLOCK_THREADS + thread_index();
      keys[row] = index < len ? params.keys.from[index] : order.last();
    }
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      shared.ordinals[row * BLOCK_THREADS + thread_index()] = order.ordinal(keys[row]);
    }
  }

  static WW_DEVICE Value value_at(const Params& params, u32 index) {
    if constexpr (MAKES_INDICES) {
      return Value(index);
    } else if constexpr (HAS_VALUES) {
      return params.values.from[index];
    } else {
      return {};
    }
  }

  // Each lane has one of the keys from `first`, and counts in this wave's share of the row.
  static WW_DEVICE u32 count_earlier(const Shared& shared, u32 first, u32 len) {
    const Ordinal own = shared.ordinals[first + lane_index()];
    // A float takes one instruction to count with, and an integer two.
    f32 count = 0;
    WW_NO_UNROLL
    for (u32 at = wave_index() * WAVE_SIZE; at < len; at += BLOCK_THREADS) {
      const auto count_if = [&](auto precedes) {
        WW_UNROLL
        for (u32 lane = 0; lane < WAVE_SIZE; lane += LEN) {
          const Vector<Ordinal, LEN> others = load_vector<LEN>(shared.ordinals + at + lane);
          WW_UNROLL
          for (u32 i = 0; i < LEN; ++i) {
            if (precedes(others[i], lane + i)) count += 1;
          }
        }
      };
      if (at < first) {
        count_if([&](Ordinal other, u32) { return other <= own; });
      } else if (at > first) {
        count_if([&](Ordinal other, u32) { return other < own; });
      } else {
        count_if([&](Ordinal other, u32 lane) {
          return lane < lane_index() ? other <= own : other < own;
        });
      }
    }
    return u32(count);
  }
};

// A sort in place counts in a copy, as one block may write before another has read.
template <class Key, class Value>
struct CopyRow {
  struct Params {
    Span<const Key> items;  // Only its length is used.
    CountedColumn<Key> keys;
    CountedColumn<Value> values;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    await_earlier_work();
    const u32 len = u32(params.items.size());
    WW_NO_UNROLL
    for (u32 index = block_index() * BLOCK_THREADS + thread_index(); index < len;
         index += block_count() * BLOCK_THREADS) {
      params.keys.to[index] = params.keys.from[index];
      if constexpr (!IS_SAME<Value, Nothing>) params.values.to[index] = params.values.from[index];
    }
  }
};

}  // namespace ww
