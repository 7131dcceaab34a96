// Tiles that are larger than a block's registers. Each wave has a stretch of the tile, and takes it
// in batches, with no barrier between them.
//
// A look-back costs each tile the same wait, so long inputs want long tiles. A short input gets
// fewer batches, to spread over the device. A tile's results wait in shared memory, but tiles are
// longer than that could hold if every item gave one. What does not fit is read a second time.
#pragma once
#include "prims/block/tile.cuh"

namespace ww {

// `count` items from `first`.
struct Stretch {
  u64 first;
  u32 count;
};

// A Rust `Batching`. Tiles grow when there would be more than `spread` of them.
struct Batching {
  u32 spread;
  u32 most_batches;
};

// `Batch` is a `WaveTile`. A thread has ROOM to stage that many results.
template <class Batch, u32 ROOM>
class Batches {
 public:
  // `has_result(index)` is asked of a few items beyond the first, the same in every wave. The more
  // have one, the shorter the tiles, though never in more rounds than if all results had to fit.
  template <class HasResult>
  WW_DEVICE Batches(u64 len, Batching batching, HasResult has_result) : len_(len) {
    const u32 all = u32(min(div_ceil(len, BLOCK_WAVES * Batch::ITEMS), 1u << 31));
    const u32 share = max(div_ceil(all, batching.spread), 1);
    u32 batches = min(share, batching.most_batches);
    if (batches * BATCH_LEN > ROOM) {
      // One from each equal part of the input, at a place that no period lines up with.
      const u64 part = len / WAVE_SIZE;
      const u32 spread_lane = (lane_index() + 1) * 0x9E3779B9u;
      const u32 hash = (spread_lane ^ spread_lane >> 15) * 0x85EBCA6Bu;
      const u64 index = lane_index() * part + 1 + (hash ^ hash >> 13) % u32(min(part - 1, ~0u));
      const u32 hits = popcount(ballot(has_result(index)));
      batches = min(batches, 1 + (ROOM - BATCH_LEN) * (WAVE_SIZE + 1) / (BATCH_LEN * (hits + 1)));
      // Rounds of equal length spare a last one that leaves much of the device idle.
      const u32 rounds = div_ceil(share, batches);
      batches = div_ceil(share, rounds);
    }
    wave_items_ = batches * Batch::ITEMS;
  }

  WW_DEVICE u64 tiles() const { return div_ceil(len_, tile_items()); }

  // This wave's part of a tile, which may be empty.
  WW_DEVICE Stretch of_wave(u64 tile) const {
    const u64 first = min(tile * tile_items() + wave_index() * wave_items_, len_);
    return {first, u32(min(len_ - first, wave_items_))};
  }

  // Works through a wave's stretch. The whole block calls it.
  //
  // `take(batch, stages, held)` reads a batch. If it `stages`, it adds its results to the `held`
  // ones; otherwise it only counts them, and gets the batch again later. `meet(held)` comes once,
  // when all are read, and `flush(held)` after that for each roomful.
  template <class Take, class Meet, class Flush>
  static WW_DEVICE void in_rounds(Stretch own, Take take, Meet meet, Flush flush) {
    u32 staged = 0;
    WW_NO_UNROLL
    for (bool is_first = true; is_first || staged < own.count; is_first = false) {
      u32 held = 0;
      WW_NO_UNROLL
      for (u32 next = staged; next < own.count; next += Batch::ITEMS) {
        const bool stages = held + Batch::ITEMS <= ROOM * WAVE_SIZE;
        if (!stages && !is_first) break;
        take(Stretch{own.first + next, min(own.count - next, Batch::ITEMS)}, stages, held);
        if (stages) staged += Batch::ITEMS;
      }
      wave_barrier();
      if (is_first) meet(held);
      flush(held);
      wave_barrier();
    }
  }

 private:
  static constexpr u32 BATCH_LEN = Batch::ITEMS / WAVE_SIZE;
  static_assert(ROOM >= BATCH_LEN);

  WW_DEVICE u32 tile_items() const { return BLOCK_WAVES * wave_items_; }

  u64 len_;
  u32 wave_items_;
};

}  // namespace ww
