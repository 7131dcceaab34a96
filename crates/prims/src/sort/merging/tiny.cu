// Sorts the tiny segments of a merge sort: each item has a lane, and counts the keys before it.
//
// A wave takes as many neighbouring segments as it has lanes. It gives each a team of lanes that is
// large enough for all of them, and so goes through them some rows at a time.
#include "prims/block/scan.cuh"
#include "prims/block/tile.cuh"
#include "prims/op.cuh"
#include "prims/sort/merging/plan.cuh"

namespace ww {

// The loads of ROWS rows are in flight together. MAKES_INDICES is as for `SortTiles`.
template <class Plan, class Key, class Less, class Value, u32 ROWS, bool MAKES_INDICES>
struct SortTiny {
  static constexpr bool HAS_VALUES = !IS_SAME<Value, Nothing>;
  // The keys that a lane reads at once, of which a team has a multiple.
  static constexpr u32 LEN = WIDEST_LEN<Key> < 4 ? WIDEST_LEN<Key> : 4;
  static constexpr u32 SIZE_BITS = 8;
  // A lane has a slot in each row, and a team has neighbouring slots.
  static constexpr u32 SLOTS = ROWS * WAVE_SIZE;

  struct Seat {
    u32 team;
    u32 index;
  };

  using Params = FirstSortParams<Plan, Key, Value>;

  struct Shared {
    struct {
      alignas(WIDEST_ACCESS) Key keys[SLOTS];
      u32 ties[SLOTS];  // By team and rank, a bit for each seat that has it.
    } waves[BLOCK_WAVES];
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const Plan& plan = params.plan;
    const u64 len = plan.items.size();
    const u64 count = plan.segments.count(len);
    const u64 stride = u64(block_count()) * BLOCK_THREADS;
    bool has_larger = false;
    for (u64 index = u64(block_index()) * BLOCK_THREADS + thread_index();
         index - lane_index() < count; index += stride) {
      const Range segment = index < count ? plan.segments.range(index, len) : Range{};
      has_larger |= segment.size() > Plan::TINY_ITEMS;
      const u32 size = segment.size() > Plan::TINY_ITEMS ? 0 : u32(segment.size());
      const u32 largest = wave_reduce(size, Max{});
      const u64 entry = size == 0 ? 0 : segment.begin << SIZE_BITS | size;
      if (largest > 0) sort_segments(params, shared, entry, largest);
    }
    if (ballot(has_larger) != 0 && lane_index() == 0) plan.note_listed_segments();
  }

  // A lane's `entry` is its segment's begin above its size, or 0.
  static WW_DEVICE void sort_segments(const Params& params, Shared& shared, u64 entry,
                                      u32 largest) {
    const u32 team_size = div_ceil(largest, LEN) * LEN;
    const u32 reciprocal = (1 << 16) / team_size + 1;
    const u32 teams = min(SLOTS * reciprocal >> 16, WAVE_SIZE);
    Seat seats[ROWS];
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const u32 team = slot(row) * reciprocal >> 16;
      seats[row] = {team < teams ? team : WAVE_SIZE, slot(row) - team * team_size};
    }
    const LaneMask owners = ballot(entry != 0);
    WW_NO_UNROLL
    for (u32 first = 0; first < WAVE_SIZE; first += teams) {
      if (owners >> first << (WAVE_SIZE - teams) == 0) continue;
      u64 entries[ROWS];
      WW_UNROLL
      for (u32 row = 0; row < ROWS; ++row) {
        entries[row] = shuffle(entry, first + seats[row].team);
        if (first + seats[row].team >= WAVE_SIZE) entries[row] = 0;
      }
      sort_rows(params, shared, entries, seats);
    }
  }

  static WW_DEVICE u32 slot(u32 row) { return row * WAVE_SIZE + lane_index(); }

  static WW_DEVICE void sort_rows(const Params& params, Shared& shared, const u64 (&entries)[ROWS],
                                  const Seat (&seats)[ROWS]) {
    auto& own = shared.waves[wave_index()];

    // Seats past a segment's end repeat its last key. Idle teams read the slice's first.
    Key keys[ROWS];
    Value values[ROWS];
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const u32 seat = min(seats[row].index, max(u32(u8(entries[row])), 1) - 1);
      const u64 index = (entries[row] >> SIZE_BITS) + seat;
      keys[row] = params.keys_in[index];
      if constexpr (MAKES_INDICES) {
        values[row] = Value(params.plan.segments.are_rows() ? seat : index);
      } else if constexpr (HAS_VALUES) {
        values[row] = params.values_in[index];
      }
    }
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      own.keys[slot(row)] = keys[row];
      own.ties[slot(row)] = 0;
    }
    wave_barrier();

    u32 ranks[ROWS];
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const u32 size = u8(entries[row]);
      const u32 seat = seats[row].index;
      if (seat >= size) continue;
      const u32 first = slot(row) - seat;
      ranks[row] = count_less(own.keys + first, size, keys[row], params.less.template as<Less>());
      atomic_or<Order::Relaxed, Scope::Block>(&own.ties[first + ranks[row]], 1u << seat);
    }
    wave_barrier();

    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const u32 size = u8(entries[row]);
      const u32 seat = seats[row].index;
      if (seat >= size) continue;
      const u32 earlier_ties = own.ties[slot(row) - seat + ranks[row]] & ((1u << seat) - 1);
      const u32 rank = min(ranks[row] + popcount(earlier_ties), size - 1);
      const u64 index = (entries[row] >> SIZE_BITS) + rank;
      if (!MAKES_INDICES || params.keys.is_needed_before(0)) params.keys.home[index] = keys[row];
      if constexpr (HAS_VALUES) params.values.home[index] = values[row];
    }
    wave_barrier();
  }

  // It is below `size`, whatever the comparator does.
  static WW_DEVICE u32 count_less(const Key* keys, u32 size, const Key& own, Less less) {
    // A float takes one instruction to count with, and an integer two.
    f32 count = 0;
    WW_UNROLL
    for (u32 first = 0; first < Plan::TINY_ITEMS; first += LEN) {
      if (first >= size) break;
      const Vector<Key, LEN> others = load_vector<LEN>(keys + first);
      WW_UNROLL
      for (u32 i = 0; i < LEN; ++i) {
        if (less(others[i], own)) count += 1;
      }
    }
    const u32 repeats = less(keys[size - 1], own) ? (0 - size) % LEN : 0;
    return min(u32(count) - repeats, size - 1);
  }
};

}  // namespace ww
