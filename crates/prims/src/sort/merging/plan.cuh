// How the segments of a merge sort are shared out.
//
// A tiny segment gets a lane for each item. A short one fits a tile. Its class is the number of
// merge levels that it needs in a block, where it gets 2^class threads. A long segment is cut into
// tiles, and each pass then merges groups of runs. Rows are all alike; other segments that are not
// tiny are first listed by `ClassifySegments`. If there are few, each that is not long simply gets
// a block, which saves three launches. If there are very few, each gets a block for every tile that
// it might have, which saves one more.
#pragma once
#include "prims/segments/segments.cuh"

namespace ww {

// The rounds of merging pairs that make one run of `runs`.
WW_DEVICE u32 merge_rounds(u64 runs) { return runs <= 1 ? 0 : 64 - leading_zeros(runs - 1); }

// Tile number `index` of a long segment.
struct LongTile {
  Range segment;
  u64 index;
};

// A part of a pass's output, and the neighbouring runs whose merge it belongs to.
struct Piece {
  Range items;
  Range group;
  u64 run_len;
  u32 runs;
  u32 passes_left;  // With this one. It is 0 if the piece has no work.

  // It is empty for an index from `runs` on.
  WW_DEVICE Range run(u32 index) const {
    const u64 begin = min(group.begin + index * run_len, group.end);
    return {begin, min(begin + run_len, group.end)};
  }
};

// A Rust `PlanParam`, for tiles of 2^LEVELS threads with ITEMS items each.
template <u32 ITEMS, u32 LEVELS>
struct SortPlan {
  static constexpr u32 TILE_ITEMS = ITEMS << LEVELS;
  static constexpr u32 TINY_ITEMS = 32;
  static constexpr u32 CLASSES = LEVELS + 1;
  // `counts` has the segments of each class, and then these.
  static constexpr u32 LONG_TILES = CLASSES;
  static constexpr u32 MOST_PASSES = CLASSES + 1;
  static constexpr u32 HAS_LISTED = CLASSES + 2;
  static constexpr u32 TICKETS = CLASSES + 3;  // For the long tiles, and then for each pass.
  static constexpr u32 TILE_WORDS = sizeof(LongTile) / sizeof(u64);
  static constexpr u32 SIZE_BITS = 16;

  Span<const u8> items;  // Only its length is used.
  Segments segments;
  u64 most_segments;
  u32 pass_rounds;  // A pass merges 2^pass_rounds runs into one.
  u32 has_few_segments;
  u32 spread;  // Each of few segments gets 2^spread blocks. With 0, long ones get a later launch.
  // All three are absent for rows. The short list may be gone once the short segments are sorted.
  Span<u64> counts;
  Span<u64> short_list;  // Class after class. An entry is a begin above a size.
  Span<u64> long_list;   // Of `LongTile`.

  static WW_DEVICE u32 class_of(u64 size) { return merge_rounds(div_ceil(size, ITEMS)); }

  WW_DEVICE u32 passes_of(u64 size) const {
    return div_ceil(merge_rounds(div_ceil(size, TILE_ITEMS)), pass_rounds);
  }

  // `SortTiny` comes first, and tells whether it has left any segments.
  WW_DEVICE void note_listed_segments() const {
    if (atomic_load(&counts[HAS_LISTED]) == 0) atomic_store(&counts[HAS_LISTED], 1);
  }

  // The most segments that a class can have, unless they overlap.
  WW_DEVICE u64 class_room(u32 size_class) const {
    if (ITEMS << size_class <= TINY_ITEMS) return 0;
    return min(2 * items.capacity / ITEMS >> size_class, most_segments);
  }

  WW_DEVICE u64 class_start(u32 size_class) const {
    u64 start = 0;
    WW_NO_UNROLL
    for (u32 lower = 0; lower < size_class; ++lower) start += class_room(lower);
    return start;
  }

  WW_DEVICE u64 short_count(u32 size_class) const {
    if (!segments.are_rows()) return min(counts[size_class], class_room(size_class));
    return class_of(segments.row_len) == size_class ? segments.count(items.size()) : 0;
  }

  // `list_start` is the `class_start` of its class.
  WW_DEVICE Range short_segment(u64 list_start, u64 index) const {
    if (segments.are_rows()) return segments.range(index, items.size());
    const u64 entry = short_list[list_start + index];
    return {entry >> SIZE_BITS, (entry >> SIZE_BITS) + u16(entry)};
  }

  WW_DEVICE u64 long_room() const { return long_list.capacity / TILE_WORDS; }

  WW_DEVICE LongTile& long_entry(u64 tile) const {
    return reinterpret_cast<LongTile&>(long_list[tile * TILE_WORDS]);
  }

  // The whole wave calls this, and lists the tiles of one lane's segment after another.
  WW_DEVICE void list_if_long(Range own) const {
    const u64 own_tiles = own.size() > TILE_ITEMS ? div_ceil(own.size(), TILE_ITEMS) : 0;
    u64 own_start = 0;
    if (own_tiles > 0) {
      own_start = atomic_add(&counts[LONG_TILES], own_tiles);
      atomic_max(&counts[MOST_PASSES], passes_of(own.size()));
      if (own_start + own_tiles > long_room()) {
        segments.fault.raise(Fault::IndexOutOfRange);
        own = {};
      }
    }
    for (LaneMask owners = ballot(own_tiles > 0); owners != 0;) {
      const u32 owner = highest_lane(owners);
      owners ^= LaneMask(1) << owner;
      const Range segment = shuffle(own, owner);
      const u64 start = shuffle(own_start, owner);
      const u64 end = min(start + shuffle(own_tiles, owner), long_room());
      for (u64 tile = start + lane_index(); tile < end; tile += WAVE_SIZE) {
        long_entry(tile) = {segment, tile - start};
      }
    }
  }

  // One block does for few segments what `ClassifySegments` does for many.
  WW_DEVICE void list_few() const {
    if (thread_index() < counts.capacity) counts[thread_index()] = 0;
    block_barrier();
    const u64 len = items.size(), count = segments.count(len);
    WW_NO_UNROLL
    for (u64 index = thread_index(); index - lane_index() < count; index += BLOCK_THREADS) {
      list_if_long(index < count ? segments.range(index, len) : Range{});
    }
  }

  // A segment's tiles follow each other. Some may be empty.
  WW_DEVICE u64 long_tile_count() const {
    if (!segments.are_rows()) return min(counts[LONG_TILES], long_room());
    if (segments.row_len <= TILE_ITEMS) return 0;
    const u64 len = items.size();
    return len / segments.row_len * row_tiles() + div_ceil(len % segments.row_len, TILE_ITEMS);
  }

  WW_DEVICE LongTile long_tile(u64 tile) const {
    if (!segments.are_rows()) return long_entry(tile);
    return {segments.range(tile / row_tiles(), items.size()), tile % row_tiles()};
  }

  // One thread asks for its block's next long tile or, with a `step` of 1 more than a pass, piece.
  // Only for rows does the host know enough to launch a block for each.
  WW_DEVICE u64 next_turn(u32 step, u64 turn) const {
    return block_count() + (segments.are_rows() ? turn : atomic_add(&counts[TICKETS + step], 1));
  }

  // In a pass, each tile is cut into pieces of PIECE_ITEMS.
  template <u32 PIECE_ITEMS>
  WW_DEVICE u64 piece_count(u32 pass) const {
    static_assert(TILE_ITEMS % PIECE_ITEMS == 0);
    if (!segments.are_rows() && pass >= counts[MOST_PASSES]) return 0;
    return long_tile_count() * (TILE_ITEMS / PIECE_ITEMS);
  }

  template <u32 PIECE_ITEMS>
  WW_DEVICE Piece piece(u32 pass, u64 index) const {
    constexpr u32 TILE_PIECES = TILE_ITEMS / PIECE_ITEMS;
    const auto [segment, tile] = long_tile(index / TILE_PIECES);
    const u64 first = segment.begin + (tile * TILE_PIECES + index % TILE_PIECES) * PIECE_ITEMS;
    const u32 passes = passes_of(segment.size());
    if (first >= segment.end || pass >= passes) return {};

    const u32 run_shift = pass * pass_rounds;
    const u32 group_shift = run_shift + pass_rounds;
    const u64 begin = segment.begin + (tile >> group_shift << group_shift) * TILE_ITEMS;
    const u64 end = min(begin + (u64(TILE_ITEMS) << group_shift), segment.end);
    const u32 runs = u32((end - begin - 1) / TILE_ITEMS >> run_shift) + 1;
    return {{first, min(first + PIECE_ITEMS, end)},
            {begin, end},
            u64(TILE_ITEMS) << run_shift,
            runs,
            passes - pass};
  }

 private:
  WW_DEVICE u64 row_tiles() const { return div_ceil(segments.row_len, TILE_ITEMS); }
};

// A Rust `LodgingParam`: where the keys or the values of a segment are between the passes. They
// alternate between `home` and `away`, and start so that the last pass ends at home. Dropped keys
// may have no home. They then stay away, where `RefillKeys` reorders them after each pass.
template <class T>
struct Lodging {
  Span<T> home;
  Span<T> away;
  u32 is_dropped;  // Nobody wants the result.

  // Where the items are with so many passes to go.
  WW_DEVICE Span<T> before(u32 passes_left) const {
    // Picking a whole span would hide from the compiler that its items are in global memory.
    T* const data[2] = {home.data, away.data};
    const bool is_home = passes_left % 2 == 0 && home.is_present();
    return {is_home ? data[0] : data[1], is_home ? home.capacity : away.capacity};
  }

  WW_DEVICE bool is_needed_before(u32 passes_left) const { return passes_left > 0 || !is_dropped; }

  // Whether a pass moves the items, if so many are left with it.
  WW_DEVICE bool is_moved_by(u32 passes_left) const {
    return home.is_present() && is_needed_before(passes_left - 1);
  }
};

// The parameters of the kernels that read the unsorted items.
template <class Plan, class Key, class Value>
struct FirstSortParams {
  Plan plan;
  Packed less;
  u32 takes_long;  // `SortTiles` sorts the listed tiles of long segments, or else all the rest.
  Span<const Key> keys_in;
  Span<const Value> values_in;
  Lodging<Key> keys;
  Lodging<Value> values;
};

}  // namespace ww
