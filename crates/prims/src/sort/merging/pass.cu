// One pass of a merge sort, which merges groups of up to WAYS runs in all long segments that have
// several. A block loads the part of each run that `CutRuns` found for its piece, and merges pairs
// of them in shared memory until one is left.
#include "prims/block/scan.cuh"
#include "prims/block/sort.cuh"
#include "prims/op.cuh"
#include "prims/sort/merging/plan.cuh"

namespace ww {

template <class Plan, class Key, class Less, class Value, u32 PIECE_ITEMS, u32 WAYS, u32 ITEMS>
struct MergeRuns {
  static constexpr bool HAS_VALUES = !IS_SAME<Value, Nothing>;
  using Sorter = BlockSort<Key, ITEMS, HAS_VALUES>;
  static constexpr u32 ROWS = (PIECE_ITEMS + BLOCK_THREADS - 1) / BLOCK_THREADS;
  // No thread serves two pairs of parts, so each pair can leave some of a thread unused.
  static_assert(PIECE_ITEMS + WAYS / 2 * (ITEMS - 1) <= Sorter::TILE_ITEMS);

  struct Params {
    Plan plan;
    Packed less;
    Lodging<Key> keys;
    Lodging<Value> values;
    u32 pass;
    Span<const u64> cuts;
  };

  struct Shared {
    union {
      Key keys[Sorter::ROOM];
      Value values[HAS_VALUES ? PIECE_ITEMS : 1];
    };
    u16 origins[HAS_VALUES ? Sorter::ROOM : 1];
    // The parts are loaded one after another. These have where each starts, and what to add to a
    // place there for its index in the slices. One more part has all the unused places.
    u32 starts[WAYS + 2];
    u64 shifts[WAYS + 1];
    u32 first_threads[WAYS / 2 + 1];  // By pair of parts.
    Piece piece;
    u64 next_index;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const u64 count = params.plan.template piece_count<PIECE_ITEMS>(params.pass);
    for (u64 index = block_index(); index < count; index = shared.next_index) {
      const u64 next_index =
          thread_index() == 0 ? params.plan.next_turn(1 + params.pass, index) : 0;
      if (wave_index() == 0) find_parts(params, shared, index);
      block_barrier();
      if (thread_index() == 0) shared.next_index = next_index;
      if (shared.piece.passes_left > 0) merge_piece(params, shared);
      block_barrier();
    }
  }

  // The piece's part of this lane's run. A comparator that is no order can give cuts that fall.
  static WW_DEVICE Range part_of(const Params& params, const Piece& piece, u64 index) {
    if (lane_index() >= piece.runs) return {};
    const Range run = piece.run(lane_index());
    const u64 at = index * WAYS + lane_index();
    const u64 begin = run.begin + params.cuts[at];
    const u64 end =
        piece.items.end == piece.group.end ? run.end : run.begin + params.cuts[at + WAYS];
    return {begin, min(max(begin, end), begin + PIECE_ITEMS)};
  }

  static WW_DEVICE void find_parts(const Params& params, Shared& shared, u64 index) {
    const Piece piece = params.plan.template piece<PIECE_ITEMS>(params.pass, index);
    const Range part = part_of(params, piece, index);
    const u32 lane = lane_index();
    const u32 room = u32(piece.items.size());
    const u32 uncut_end = wave_inclusive_scan(u32(part.size()), Sum{});
    const u32 start = min(uncut_end - u32(part.size()), room);
    const u32 end = min(uncut_end, room);
    const u32 pair_start = shuffle_up(start, 1);
    const u32 threads = lane % 2 == 1 ? div_ceil(end - pair_start, ITEMS) : 0;
    const u32 end_thread = wave_inclusive_scan(threads, Sum{});
    if (lane < WAYS) {
      shared.starts[lane + 1] = end;
      shared.shifts[lane] = part.begin - start;
      if (lane % 2 == 1) shared.first_threads[lane / 2 + 1] = end_thread;
    }
    if (lane == 0) {
      shared.starts[0] = shared.first_threads[0] = 0;
      shared.starts[WAYS + 1] = ROWS * BLOCK_THREADS;
      shared.shifts[WAYS] = 0;
      shared.piece = piece;
    }
    if (HAS_VALUES && part.size() > 0) {
      prefetch(params.values.before(piece.passes_left), part.begin, u32(part.size()));
    }
  }

  static WW_DEVICE void merge_piece(const Params& params, Shared& shared) {
    const u32 passes_left = shared.piece.passes_left;
    load(shared, params.keys.before(passes_left), shared.keys);
    merge_parts(shared, params.less.template as<Less>());
    const Span<Key> keys = params.keys.before(passes_left - 1);
    if (!HAS_VALUES || params.keys.is_moved_by(passes_left)) {
      store(shared, keys, [&](u32 place) { return shared.keys[place]; });
    }

    // Send each value where its key went.
    if constexpr (HAS_VALUES) {
      block_barrier();
      load(shared, params.values.before(passes_left), shared.values);
      block_barrier();
      store(shared, params.values.before(passes_left - 1),
            [&](u32 place) { return shared.values[shared.origins[place]]; });
    }
  }

  // A pair's merge starts at the first place of its first thread.
  static WW_DEVICE void merge_parts(Shared& shared, Less less) {
    const Sorter sorter(shared.keys, shared.origins);
    const u32* starts = shared.starts;
    u32 pair = 0;
    WW_UNROLL
    for (u32 step = WAYS / 4; step > 0; step /= 2) {
      if (shared.first_threads[pair + step] <= thread_index()) pair += step;
    }
    const auto place_of = [&](u32 part) { return shared.first_threads[part / 2] * ITEMS; };

    const u32 own = 2 * pair;
    const u32 diagonal = thread_index() * ITEMS - place_of(own);
    const RunPair parts{starts[own], starts[own + 1], starts[own + 1], starts[own + 2]};
    sorter.template merge<false>(parts, diagonal, diagonal < parts.b_end - parts.a_begin, less);

    WW_NO_UNROLL
    for (u32 width = 2; width < shared.piece.runs; width *= 2) {
      const u32 a = own & ~(2 * width - 1);
      const u32 b = a + width;
      const u32 a_len = starts[b] - starts[a];
      const u32 b_len = starts[b + width] - starts[b];
      const u32 diagonal = thread_index() * ITEMS - place_of(a);
      const RunPair runs{place_of(a), place_of(a) + a_len, place_of(b), place_of(b) + b_len};
      sorter.template merge<true>(runs, diagonal, b_len > 0 && diagonal < a_len + b_len, less);
    }
    block_barrier();
  }

  // Each wave takes a stretch of the places, so that a lane seldom passes to another part.
  template <class T>
  static WW_DEVICE void load(const Shared& shared, const Span<T>& source, T* target) {
    const u32 first = wave_index() * WAVE_SIZE * ROWS + lane_index();
    const u32 count = shared.starts[WAYS];
    u32 part = 0;
    WW_UNROLL
    for (u32 step = WAYS / 2; step > 0; step /= 2) {
      if (shared.starts[part + step] <= first) part += step;
    }
    i32 part_left = i32(shared.starts[part + 1] - first);
    const T* own = source.data + i64(shared.shifts[part] + first);

    // All loads are in flight before the first store needs one.
    T items[ROWS] = {};
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      WW_NO_UNROLL
      while (i32(row * WAVE_SIZE) >= part_left) {
        part_left = i32(shared.starts[++part + 1] - first);
        own = source.data + i64(shared.shifts[part] + first);
      }
      if (i32(row * WAVE_SIZE) < i32(count - first)) items[row] = own[row * WAVE_SIZE];
    }
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      if (first + row * WAVE_SIZE < PIECE_ITEMS) target[first + row * WAVE_SIZE] = items[row];
    }
  }

  template <class T, class ItemAt>
  static WW_DEVICE void store(const Shared& shared, const Span<T>& target, ItemAt item_at) {
    const u64 first = shared.piece.items.begin + thread_index();
    const i32 remaining = i32(shared.starts[WAYS] - thread_index());
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      if (i32(row * BLOCK_THREADS) < remaining) {
        target[first + row * BLOCK_THREADS] = item_at(row * BLOCK_THREADS + thread_index());
      }
    }
  }
};

}  // namespace ww
