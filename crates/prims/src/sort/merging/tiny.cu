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
  // A lane has a slot in each row, and a team has neighbouring slots.
  static constexpr u32 SLOTS = ROWS * WAVE_SIZE;

  // A lane's segment, in the form that a team needs. It is all zeros if there is nothing to sort.
  struct alignas(WIDEST_ACCESS) Entry {
    u64 begin;
    u32 size;
    u32 last;
  };

  // A slot's part in a team.
  struct Seat {
    u32 team;
    u32 index;
    u32 first_slot;
  };

  using Params = FirstSortParams<Plan, Key, Value>;

  struct Wave {
    Entry entries[WAVE_SIZE + 1];  // The last is for idle slots.
    alignas(WIDEST_ACCESS) Key keys[SLOTS];
    u32 ties[SLOTS];  // By team and rank, a bit for each seat that has it.
  };

  struct Shared {
    Wave waves[BLOCK_WAVES];
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    Wave& wave = shared.waves[wave_index()];
    if (lane_index() == 0) wave.entries[WAVE_SIZE] = {};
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
      wave.entries[lane_index()] = size == 0 ? Entry{} : Entry{segment.begin, size, size - 1};
      wave_barrier();
      const u32 largest = wave_reduce(size, Max{});
      if (largest > 0) sort_segments(params, wave, ballot(size > 0), div_ceil(largest, LEN) * LEN);
    }
    if (ballot(has_larger) != 0 && lane_index() == 0) plan.note_listed_segments();
  }

  // `owners` are the lanes that have a segment.
  static WW_DEVICE void sort_segments(const Params& params, Wave& wave, LaneMask owners,
                                      u32 team_size) {
    const u32 reciprocal = (1 << 16) / team_size + 1;
    const u32 teams = min(SLOTS * reciprocal >> 16, WAVE_SIZE);
    Seat seats[ROWS];
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const u32 team = slot(row) * reciprocal >> 16;
      const u32 first_slot = team * team_size;
      // The compiler would rather work these out again in every round.
      seats[row] = {opaque(team < teams ? team : WAVE_SIZE), opaque(slot(row) - first_slot),
                    opaque(team < teams ? first_slot : 0)};
    }
    WW_NO_UNROLL
    for (u32 first = 0; first < WAVE_SIZE; first += teams) {
      if (owners >> first << (WAVE_SIZE - teams) == 0) continue;
      Entry entries[ROWS];
      WW_UNROLL
      for (u32 row = 0; row < ROWS; ++row) {
        entries[row] = wave.entries[min(first + seats[row].team, WAVE_SIZE)];
      }
      sort_rows(params, wave, entries, seats, team_size);
    }
  }

  static WW_DEVICE u32 slot(u32 row) { return row * WAVE_SIZE + lane_index(); }

  static WW_DEVICE void sort_rows(const Params& params, Wave& wave, const Entry (&entries)[ROWS],
                                  const Seat (&seats)[ROWS], u32 team_size) {
    // Seats past a segment's end repeat its last key. Idle teams read the slice's first.
    Key keys[ROWS];
    Value values[ROWS];
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const u32 seat = min(seats[row].index, entries[row].last);
      const u64 index = entries[row].begin + seat;
      keys[row] = params.keys_in[index];
      if constexpr (MAKES_INDICES) {
        values[row] = Value(params.plan.segments.are_rows() ? seat : index);
      } else if constexpr (HAS_VALUES) {
        values[row] = params.values_in[index];
      }
    }
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      wave.keys[slot(row)] = keys[row];
      wave.ties[slot(row)] = 0;
    }
    wave_barrier();

    const Less less = params.less.template as<Less>();
    const Vector<f32, ROWS> counts = count_less(wave, keys, seats, team_size, less);
    u32 ranks[ROWS];
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const auto [_, size, last] = entries[row];
      const Seat seat = seats[row];
      const u32 repeats = less(wave.keys[seat.first_slot + last], keys[row]) ? team_size - size : 0;
      // It stays in the segment, whatever the comparator does.
      ranks[row] = min(u32(counts[row]) - repeats, last);
      u32* ties = &wave.ties[seat.first_slot + ranks[row]];
      if (seat.index < size) atomic_or<Order::Relaxed, Scope::Block>(ties, 1u << seat.index);
    }
    wave_barrier();

    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const auto [begin, size, last] = entries[row];
      const Seat seat = seats[row];
      const u32 earlier_ties = wave.ties[seat.first_slot + ranks[row]] & ((1u << seat.index) - 1);
      const u64 index = begin + min(ranks[row] + popcount(earlier_ties), last);
      if (seat.index >= size) continue;
      if (!MAKES_INDICES || params.keys.is_needed_before(0)) params.keys.home[index] = keys[row];
      if constexpr (HAS_VALUES) params.values.home[index] = values[row];
    }
    wave_barrier();
  }

  // For each row, how many of the team's keys are less than this lane's. A float takes one
  // instruction to count with, and an integer two.
  static WW_DEVICE Vector<f32, ROWS> count_less(const Wave& wave, const Key (&own)[ROWS],
                                                const Seat (&seats)[ROWS], u32 team_size,
                                                Less less) {
    Vector<f32, ROWS> counts{};
    WW_UNROLL
    for (u32 first = 0; first < Plan::TINY_ITEMS; first += LEN) {
      if (first > 0 && first >= team_size) break;  // The first round needs no test.
      WW_UNROLL
      for (u32 row = 0; row < ROWS; ++row) {
        const Vector<Key, LEN> others = load_vector<LEN>(wave.keys + seats[row].first_slot + first);
        WW_UNROLL
        for (u32 i = 0; i < LEN; ++i) {
          if (less(others[i], own[row])) counts[row] += 1;
        }
      }
    }
    return counts;
  }
};

}  // namespace ww
