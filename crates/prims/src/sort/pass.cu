// One stable pass of a radix sort, which reads and writes each item once. A block sorts its tile by
// the digit in shared memory, looks back for where each digit's run goes, and writes the runs.
#include "prims/block/rank.cuh"
#include "prims/block/ticket.cuh"
#include "prims/block/tile.cuh"
#include "prims/order.cuh"
#include "prims/sort/digit_chain.cuh"

namespace ww {

template <class Less, class Value, u32 ITEMS>
struct RadixPass {
  using Key = typename Less::Key;
  using Rank = RadixRank<ITEMS>;
  static constexpr bool HAS_VALUES = !IS_SAME<Value, Nothing>;
  static constexpr u32 TILE_ITEMS = Rank::TILE_ITEMS;

  struct Params {
    Span<const Key> unsorted;  // The sort's input. Only its length is used.
    Span<const Key> keys_in;
    Span<Key> keys_out;           // Absent if only the values are wanted.
    Span<const Value> values_in;  // Absent if the values are the keys' indices.
    Span<Value> values_out;
    u64 flip;
    u64 infinity;
    u32 pass;
    u32 shift;  // The digit of a key is `ordinal >> shift & mask`.
    u32 mask;
    Span<const u64> counts;  // DIGITS for each pass.
    Span<u64> tickets;       // One for each pass.
    Span<u64> states;        // DIGITS for each tile.
  };

  struct Shared {
    Key keys[TILE_ITEMS];
    union {
      Rank rank;
      Value values[HAS_VALUES ? TILE_ITEMS : 1];
    };
    u64 shifts[DIGITS];  // From a place in the sorted tile to its place in the output, by digit.
    BlockScan<u64> scan;
    Ticket ticket;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const u64 len = params.unsorted.size();
    const u64 tiles = div_ceil(len, TILE_ITEMS);
    expect(tiles * DIGITS <= params.states.capacity, "the sort has too few states");
    shared.ticket.for_each_tile(&params.tickets[params.pass], tiles, [&](u64 tile) {
      sort_tile(params, shared, tile, items_in_tile(len, tile, TILE_ITEMS));
    });
  }

  static WW_DEVICE u32 digit_of(const Params& params, Key key) {
    return u32(Less(params.flip, params.infinity).ordinal(key) >> params.shift) & params.mask;
  }

  static WW_DEVICE void sort_tile(const Params& params, Shared& shared, u64 tile, u32 count) {
    const u64 first = tile * TILE_ITEMS;
    const bool owns_digit = thread_index() < DIGITS;
    const DigitChain chain(params.states, params.pass, thread_index() % DIGITS);

    // Rank the keys. Padding sorts to the tile's end, where it is never written out; it spoils only
    // the last tile's counts, which nobody reads.
    Key keys[ITEMS];
    load(&params.keys_in[first], count, Less(params.flip, params.infinity).last(), keys);
    prefetch_later_tile(params.keys_in, first, TILE_ITEMS);
    if (HAS_VALUES && is_prefetcher()) prefetch(params.values_in, first, count);
    Slots<ITEMS> slots =
        shared.rank.rank_in_teams([&](u32 row) { return digit_of(params, keys[row]); });
    const u32 digit_count = shared.rank.count_own_digit();

    // Tell later tiles. The first tile knows where its digits go from the counts of all keys.
    u64 start_in_output = 0;
    if (tile == 0) {
      const u64 total = owns_digit ? params.counts[params.pass * DIGITS + thread_index()] : 0;
      start_in_output = shared.scan.of_threads(total, u64(0), Sum{}).before;
    } else if (owns_digit) {
      chain.publish_own(tile, digit_count);
    }

    // Sort the keys in shared memory.
    const u32 start_in_tile = shared.rank.place_digits(digit_count);
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      const u32 team_start = shared.rank.team_start(digit_of(params, keys[row]));
      shared.keys[slots[row] + team_start] = keys[row];
      slots.add(row, team_start);
    }

    // The values arrive while the look-back waits.
    Value values[ITEMS];
    if constexpr (HAS_VALUES) load_values(params, first, count, values);
    if (owns_digit) {
      if (tile != 0) start_in_output = chain.wait_for_start(tile);
      chain.publish_end(tile, start_in_output + digit_count);
      shared.shifts[thread_index()] = start_in_output - start_in_tile;
    }
    block_barrier();
    if constexpr (HAS_VALUES) {
      WW_UNROLL
      for (u32 row = 0; row < ITEMS; ++row) shared.values[slots[row]] = values[row];
      block_barrier();
    }

    write_out(params, shared, count);
  }

  template <class T>
  static WW_DEVICE void load(const T* tile, u32 count, T padding, T (&items)[ITEMS]) {
    const T* own = tile + Rank::first_item();
    if (count == TILE_ITEMS) {
      WW_UNROLL
      for (u32 row = 0; row < ITEMS; ++row) items[row] = own[row * Rank::TEAM_SIZE];
      return;
    }
    const i32 remaining = i32(count - Rank::first_item());
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      items[row] = i32(row * Rank::TEAM_SIZE) < remaining ? own[row * Rank::TEAM_SIZE] : padding;
    }
  }

  static WW_DEVICE void load_values(const Params& params, u64 first, u32 count,
                                    Value (&values)[ITEMS]) {
    if (params.values_in.is_present())
      return load(&params.values_in[first], count, Value{}, values);
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) {
      values[row] = Value(first + Rank::first_item() + row * Rank::TEAM_SIZE);
    }
  }

  static WW_DEVICE void write_out(const Params& params, const Shared& shared, u32 count) {
    const auto write = [&](u32 slot) {
      const Key key = shared.keys[slot];
      const u64 place = shared.shifts[digit_of(params, key)] + slot;
      if (!HAS_VALUES || params.keys_out.is_present()) params.keys_out[place] = key;
      if constexpr (HAS_VALUES) params.values_out[place] = shared.values[slot];
    };
    if (count == TILE_ITEMS) {
      WW_UNROLL
      for (u32 row = 0; row < ITEMS; ++row) write(row * BLOCK_THREADS + thread_index());
    } else {
      WW_NO_UNROLL
      for (u32 slot = thread_index(); slot < count; slot += BLOCK_THREADS) write(slot);
    }
  }
};

}  // namespace ww
