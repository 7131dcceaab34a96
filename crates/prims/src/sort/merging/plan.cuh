// How the segments of a merge sort are shared out.
//
// A short segment is one that fits a tile. Its class is the number of merge levels that it needs in
// a block, where it gets 2^class threads. A long segment is cut into tiles, which are then merged.
// Rows are all alike; other segments are first listed by `ClassifySegments`.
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

// A Rust `PlanParam`, for tiles of 2^LEVELS threads with ITEMS items each.
template <u32 ITEMS, u32 LEVELS>
struct SortPlan {
  static constexpr u32 TILE_ITEMS = ITEMS << LEVELS;
  static constexpr u32 CLASSES = LEVELS + 1;
  // `counts` has the segments of each class, and then these.
  static constexpr u32 LONG_TILES = CLASSES;
  static constexpr u32 MOST_PASSES = CLASSES + 1;
  static constexpr u32 TILE_WORDS = sizeof(LongTile) / sizeof(u64);
  static constexpr u32 SIZE_BITS = 16;

  Span<const u8> items;  // Only its length is used.
  Segments segments;
  u64 most_segments;
  // All three are absent for rows.
  Span<u64> counts;
  Span<u64> short_list;  // Class after class. An entry is a begin above a size.
  Span<u64> long_list;   // Of `LongTile`.

  static WW_DEVICE u32 class_of(u64 size) { return merge_rounds(div_ceil(size, ITEMS)); }
  static WW_DEVICE u32 passes_of(u64 size) { return merge_rounds(div_ceil(size, TILE_ITEMS)); }

  // The most segments that a class can have, unless they overlap.
  WW_DEVICE u64 class_room(u32 size_class) const {
    const u64 fit = size_class == 0 ? items.capacity : items.capacity / ITEMS >> (size_class - 1);
    return min(fit, most_segments);
  }

  WW_DEVICE u64 class_start(u32 size_class) const {
    u64 start = 0;
    for (u32 lower = 0; lower < size_class; ++lower) start += class_room(lower);
    return start;
  }

  WW_DEVICE u64 short_count(u32 size_class) const {
    if (!segments.are_rows()) return min(counts[size_class], class_room(size_class));
    return class_of(segments.row_len) == size_class ? segments.count(items.size()) : 0;
  }

  WW_DEVICE Range short_segment(u32 size_class, u64 index) const {
    if (segments.are_rows()) return segments.range(index, items.size());
    const u64 entry = short_list[class_start(size_class) + index];
    return {entry >> SIZE_BITS, (entry >> SIZE_BITS) + u16(entry)};
  }

  WW_DEVICE u64 long_room() const { return long_list.capacity / TILE_WORDS; }

  WW_DEVICE LongTile& long_entry(u64 tile) const {
    return reinterpret_cast<LongTile&>(long_list[tile * TILE_WORDS]);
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

  WW_DEVICE u32 most_passes() const {
    if (!segments.are_rows()) return u32(counts[MOST_PASSES]);
    return passes_of(min(segments.row_len, items.size()));
  }

 private:
  WW_DEVICE u64 row_tiles() const { return div_ceil(segments.row_len, TILE_ITEMS); }
};

// A Rust `LodgingParam`: where the keys or the values of a segment are between the passes. They
// alternate between `home` and `away`, and start so that the last pass ends at home.
template <class T>
struct Lodging {
  Span<T> home;
  Span<T> away;
  u32 is_dropped;  // Nobody wants the result.

  // Where the items are with so many passes to go. It is absent if they are no longer needed.
  WW_DEVICE Span<T> before(u32 passes_left) const {
    if (passes_left == 0 && is_dropped) return {};
    return passes_left % 2 == 0 ? home : away;
  }
};

}  // namespace ww
