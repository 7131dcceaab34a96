// The first step of a merge sort. A block sorts one tile of a long segment, or as many short
// segments of one class as it has groups of threads for.
#include "prims/block/sort.cuh"
#include "prims/sort/merging/plan.cuh"

namespace ww {

// Where the items of a group of threads are in the slices, by their places in the tile.
class Placement {
 public:
  Placement() = default;
  WW_DEVICE Placement(Range items, u32 first_place)
      : word_((items.begin - first_place) << END_BITS | (first_place + items.size())) {}

  WW_DEVICE u32 end() const { return u16(word_); }
  WW_DEVICE u64 index(u32 place) const { return u64(i64(word_) >> END_BITS) + place; }

 private:
  static constexpr u32 END_BITS = 16;

  u64 word_;
};

template <class Plan, class Key, class Less, class Value, u32 ITEMS>
struct SortTiles {
  static constexpr bool HAS_VALUES = !IS_SAME<Value, Nothing>;
  using Sorter = BlockSort<Key, ITEMS, HAS_VALUES>;
  static constexpr u32 TILE_ITEMS = Sorter::TILE_ITEMS;
  static_assert(TILE_ITEMS == Plan::TILE_ITEMS);

  struct Params {
    Plan plan;
    Packed less;
    Span<const Key> keys_in;
    Span<const Value> values_in;  // Absent if the values are the keys' indices.
    Lodging<Key> keys;
    Lodging<Value> values;
  };

  struct Shared {
    union {
      Key keys[Sorter::ROOM];
      Value values[HAS_VALUES ? TILE_ITEMS : 1];
    };
    u16 origins[HAS_VALUES ? Sorter::ROOM : 1];
    Placement placements[BLOCK_THREADS];  // By group.
  };

  // What this thread's group sorts.
  struct Job {
    u32 levels;  // This and `passes` are the same in the whole block.
    u32 passes;
    Range items;
    u64 index_origin;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    Job job;
    for (u64 turn = block_index(); find_job(params.plan, turn, job); turn += block_count()) {
      sort(params, shared, job);
      block_barrier();
    }
  }

  // The tiles of long segments come first, and then the classes from the highest down.
  static WW_DEVICE bool find_job(const Plan& plan, u64 turn, Job& job) {
    const u64 long_tiles = plan.long_tile_count();
    if (turn < long_tiles) {
      const auto [segment, index] = plan.long_tile(turn);
      const u64 begin = min(segment.begin + index * TILE_ITEMS, segment.end);
      job = {Plan::CLASSES - 1, Plan::passes_of(segment.size()),
             Range{begin, min(begin + TILE_ITEMS, segment.end)},
             plan.segments.index_origin(segment)};
      return true;
    }
    turn -= long_tiles;
    WW_NO_UNROLL
    for (u32 levels = Plan::CLASSES; levels-- > 0;) {
      const u64 count = plan.short_count(levels);
      const u64 turns = div_ceil(count << levels, BLOCK_THREADS);
      if (turn < turns) {
        const u64 index = (turn * BLOCK_THREADS + thread_index()) >> levels;
        const Range segment = index < count ? plan.short_segment(levels, index) : Range{};
        job = {levels, 0, segment, plan.segments.index_origin(segment)};
        return true;
      }
      turn -= turns;
    }
    return false;
  }

  static WW_DEVICE void sort(const Params& params, Shared& shared, const Job& job) {
    const u32 group = thread_index() >> job.levels;
    const Placement own(job.items, (group << job.levels) * ITEMS);
    if (thread_index() == group << job.levels) shared.placements[group] = own;
    block_barrier();

    // Sort the keys.
    load(shared, job, params.keys_in, shared.keys);
    Sorter(shared.keys, shared.origins)
        .sort(job.levels, own.end(), params.less.template as<Less>());
    const Span<Key> keys_out = params.keys.before(job.passes);
    if (keys_out.is_present()) {
      for_each_item(shared, job,
                    [&](u32, u32 place, u64 index) { keys_out[index] = shared.keys[place]; });
    }

    // Send each value where its key went.
    if constexpr (HAS_VALUES) {
      block_barrier();
      if (params.values_in.is_present()) {
        load(shared, job, params.values_in, shared.values);
      } else if constexpr (IS_SAME<Value, u32> || IS_SAME<Value, u64>) {
        const u32 first = thread_index() * ITEMS;
        const Value first_index = Value(own.index(first) - job.index_origin);
        WW_UNROLL
        for (u32 i = 0; i < ITEMS; ++i) shared.values[first + i] = first_index + i;
      }
      block_barrier();
      const Span<Value> values_out = params.values.before(job.passes);
      for_each_item(shared, job, [&](u32, u32 place, u64 index) {
        values_out[index] = shared.values[shared.origins[place]];
      });
    }
  }

  // Calls `visit(row, place in the tile, index in the slices)`. The lanes of a wave take
  // neighbouring places among those of the wave's threads.
  template <class Visit>
  static WW_DEVICE void for_each_item(const Shared& shared, const Job& job, Visit visit) {
    const u32 first = wave_index() * WAVE_SIZE * ITEMS + lane_index();
    const auto visit_rows = [&](auto placement_of) {
      WW_UNROLL
      for (u32 row = 0; row < ITEMS; ++row) {
        const u32 place = first + row * WAVE_SIZE;
        const Placement placement = placement_of(place);
        if (i32(row * WAVE_SIZE) < i32(placement.end() - first)) {
          visit(row, place, placement.index(first) + row * WAVE_SIZE);
        }
      }
    };
    if (1u << job.levels >= WAVE_SIZE) {
      const Placement of_wave = shared.placements[thread_index() >> job.levels];
      visit_rows([&](u32) { return of_wave; });
    } else {
      visit_rows([&](u32 place) { return shared.placements[(place >> job.levels) / ITEMS]; });
    }
  }

  // All loads are in flight before the first store needs one.
  template <class T>
  static WW_DEVICE void load(const Shared& shared, const Job& job, Span<const T> source, T* tile) {
    T items[ITEMS] = {};
    for_each_item(shared, job, [&](u32 row, u32, u64 index) { items[row] = source[index]; });
    T* own = tile + wave_index() * WAVE_SIZE * ITEMS + lane_index();
    WW_UNROLL
    for (u32 row = 0; row < ITEMS; ++row) own[row * WAVE_SIZE] = items[row];
  }
};

}  // namespace ww
