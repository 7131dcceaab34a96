// The steps of a segmented scan: bringing in a tile's items, and combining them in order.
//
// A share's tail is the total of its items after its last end. A segment that spans shares is put
// together from their tails by a later launch, so no block waits for another. Terms are grouped by
// their place on the path alone.
#pragma once
#include "prims/block/tile.cuh"
#include "prims/segments/path.cuh"
#include "prims/segments/segments.cuh"

namespace ww {

// Where a slice's segments, which are not rows, end on their path.
struct SegmentEnds {
  const Segments& segments;
  const Plan& plan;
  u64 len;
  u64 origin;  // The first segment's first item.
  bool is_scattered;

  WW_DEVICE u64 operator()(u64 segment) const {
    if (!is_scattered) return segments.unchecked_end(segment) - origin;

    // Go on from the last group that has ended.
    const u64 groups = (segment + 1) >> plan.group_bits;
    Extent extent = groups == 0 ? Extent{0} : plan.extents[groups - 1];
    WW_NO_UNROLL
    for (u64 later = groups << plan.group_bits; later <= segment; ++later) {
      extent = Extent::Join{}(extent, Extent::of(segments.range(later, len).size()));
    }
    return extent.items();
  }
};

// The path through a slice's segments, and the way back from it to the slice.
class SegmentPath : public Path<SegmentEnds> {
 public:
  WW_DEVICE SegmentPath(const Segments& segments, u64 len, const Plan& plan, u32 tile_steps)
      : SegmentPath(segments, len, plan, tile_steps, segments.count(len)) {}

  // Where in the slice the path's `item`, of `segment`, lies.
  WW_DEVICE u64 position(u64 segment, u64 item) const {
    if (!ends_.is_scattered) return ends_.origin + item;
    return ends_.segments.range(segment, ends_.len).begin + (item - start(segment));
  }

  // Whether the tile's items are neighbours in the slice.
  WW_DEVICE bool is_dense(const PathTile& tile) const {
    return !ends_.is_scattered || tile.ends == 0;
  }

 private:
  WW_DEVICE SegmentPath(const Segments& segments, u64 len, const Plan& plan, u32 tile_steps,
                        u64 count)
      : Path(plan,
             {segments, plan, len, count == 0 ? 0 : segments.range(0, len).begin,
              plan.whole(count).is_scattered()},
             count, plan.whole(count).items(), tile_steps) {}
};

// The tails of the shares before `share` that belong to `segment`, combined. Whole waves call it.
template <class Total, class Op>
WW_DEVICE Total join_tails(const SegmentPath& path, const Span<Total>& tails, u64 segment,
                           u64 share, Total identity, const Op& op) {
  Total total = identity;
  for (u64 first = path.share_at(path.first_step(segment)); first < share; first += WAVE_SIZE) {
    const u64 own = first + lane_index();
    total = op(total, wave_reduce(own < share ? tails[own] : identity, op));
  }
  return total;
}

// Lives in shared memory. The whole block calls each method, once a tile and in this order.
template <class Item, class Total, u32 STEPS, class Result>
class Folder {
 public:
  Walker<STEPS> walker;
  union {
    Item items[Walker<STEPS>::TILE_STEPS];
    Result results[Walker<STEPS>::TILE_STEPS];  // They may replace the items after `carry_over`.
  };

  // Enters a tile and fills `items`.
  WW_DEVICE Cursor load(const SegmentPath& path, const PathTile& tile, Span<const Item> input) {
    Cursor cursor;
    if (path.is_dense(tile)) {
      const u64 first = path.position(tile.first_segment, tile.first_item);
      expect(first + tile.items <= input.capacity, "a tile is out of its slice's bounds");
      if (is_prefetcher()) prefetch(input, first + tile.items, Walker<STEPS>::TILE_STEPS);
      // The loads are in flight while the threads look for their steps.
      const Item* source = input.data + first + thread_index();
      Item own[STEPS] = {};
      for_own_items(tile, [&](u32 turn, u32) { own[turn] = source[turn * BLOCK_THREADS]; });
      cursor = walker.enter(path, tile);
      for_own_items(tile, [&](u32 turn, u32 item) { items[item] = own[turn]; });
    } else {
      cursor = walker.enter(path, tile);
      walker.find_owners(tile, cursor);
      for_scattered_items(path, tile, [&](u32 item, u64 at) { items[item] = input[at]; });
    }
    block_barrier();
    return cursor;
  }

  // Each thread passes the total of its items after its last end, and gets the total of the items
  // before its own in its first segment. `carry` does the same from tile to tile.
  template <class Op>
  WW_DEVICE Total carry_over(Total tail, bool has_end, Total& carry, Total identity, const Op& op) {
    const LaneMask ends = ballot(has_end);
    const LaneMask ends_below = ends & lanes_below();
    const u32 first_lane = has_end ? lane_index() : highest_lane(ends_below | 1);
    WW_UNROLL
    for (u32 distance = 1; distance < WAVE_SIZE; distance *= 2) {
      const Total earlier = shuffle_up(tail, distance);
      if (lane_index() >= first_lane + distance) tail = op(earlier, tail);
    }
    const Total previous = shuffle_up(tail, 1);
    if (lane_index() == WAVE_SIZE - 1) {
      wave_tails_[wave_index()] = tail;
      wave_has_end_[wave_index()] = ends != 0;
    }
    block_barrier();

    Total before_wave = identity;
    WW_UNROLL
    for (u32 wave = 0; wave < BLOCK_WAVES; ++wave) {
      if (wave == wave_index()) before_wave = carry;
      carry = wave_has_end_[wave] ? wave_tails_[wave] : op(carry, wave_tails_[wave]);
    }
    if (lane_index() == 0) return before_wave;
    return ends_below != 0 ? previous : op(before_wave, previous);
  }

  // Puts `results` where the items came from.
  WW_DEVICE void store(const SegmentPath& path, const PathTile& tile, Span<Result> output) {
    block_barrier();
    if (path.is_dense(tile)) {
      const u64 first = path.position(tile.first_segment, tile.first_item);
      for_own_items(tile, [&](u32, u32 item) { output[first + item] = results[item]; });
    } else {
      for_scattered_items(path, tile, [&](u32 item, u64 at) { output[at] = results[item]; });
    }
  }

 private:
  template <class Visit>
  static WW_DEVICE void for_own_items(const PathTile& tile, Visit visit) {
    WW_UNROLL
    for (u32 turn = 0; turn < STEPS; ++turn) {
      const u32 item = turn * BLOCK_THREADS + thread_index();
      if (item < tile.items) visit(turn, item);
    }
  }

  template <class Visit>
  WW_DEVICE void for_scattered_items(const SegmentPath& path, const PathTile& tile, Visit visit) {
    for (u32 item = thread_index(); item < tile.items; item += BLOCK_THREADS) {
      visit(item, path.position(walker.owner(tile, item), tile.first_item + item));
    }
  }

  Total wave_tails_[BLOCK_WAVES];
  u32 wave_has_end_[BLOCK_WAVES];
};

}  // namespace ww
