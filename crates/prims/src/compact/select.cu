// Selection in one pass. Each wave packs what it keeps in shared memory, while the block learns how
// many items earlier tiles kept.
#include "prims/block/lookback.cuh"
#include "prims/block/scan.cuh"
#include "prims/block/ticket.cuh"
#include "prims/block/tile.cuh"
#include "prims/op.cuh"

namespace ww {

// A policy's `judge` gives a bit for each of a thread's items, row by row: whether to keep it.

struct KeepFlagged {
  template <class Params, class Items>
  static WW_DEVICE u64 judge(const Params& params, const Items&, u64 first, u32 count) {
    Tile<u8, Items::LEN, Items::ROWS> flags;
    flags.load(&params.flags[first], count, 0);
    return flags.mask_where([](u8 flag) { return flag != 0; });
  }
};

template <class Test>
struct KeepIf {
  template <class Params, class Items>
  static WW_DEVICE u64 judge(const Params& params, const Items& items, u64, u32 count) {
    return Items::mask_below(count) & items.mask_where(params.test.template as<Test>());
  }
};

template <class T, class Policy, u32 ITEMS>
struct Select {
  using Items = WideTile<T, ITEMS>;

  struct Params {
    Span<const T> input;
    Span<const u8> flags;
    Packed test;
    Span<T> output;
    Span<u64> kept;
    Span<u64> states;
    FaultFlag fault;
  };

  struct Shared {
    T packed[BLOCK_WAVES][Items::WAVE_ITEMS];
    Ticket ticket;
    BlockScan<u32> scan;
    u64 kept_before;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const u64 len = params.input.size();
    const u64 tiles = div_ceil(len, Items::ITEMS);
    if (tiles == 0 && block_index() == 0 && thread_index() == 0) params.kept[0] = 0;
    const Lookback<u64, Sum> lookback(params.states, tiles, Sum{});

    shared.ticket.for_each_tile(lookback.ticket_counter(), tiles, [&](u64 tile) {
      const u64 first = tile * Items::ITEMS;
      const u32 count = items_in_tile(len, tile, Items::ITEMS);

      // Count first: later tiles are waiting for that.
      Items items;
      items.load(&params.input[first], count, T{});
      const u64 keep = Policy::judge(params, items, first, count);
      const u32 wave_kept = wave_reduce(popcount(keep), Sum{});
      const Scanned<u32> waves = shared.scan.of_waves(wave_kept, 0u, Sum{});
      if (thread_index() == 0) lookback.publish(tile, waves.total);

      T* packed = shared.packed[wave_index()];
      pack(items, keep, packed);

      if (wave_index() == 0) {
        const u64 kept_before = lookback.wait_for_prefix(tile, waves.total, 0);
        if (lane_index() == 0) {
          shared.kept_before = kept_before;
          if (tile == tiles - 1) report_total(params, kept_before + waves.total);
        }
      }
      block_barrier();

      // Write out as much as fits.
      const u64 start = min(shared.kept_before + waves.before, params.output.capacity);
      const u32 fitting = u32(min(params.output.capacity - start, wave_kept));
      T* target = params.output.data + start;
      for (u32 i = lane_index(); i < fitting; i += WAVE_SIZE) target[i] = packed[i];
    });
  }

  // Puts the kept items of the wave's run next to each other, in order.
  static WW_DEVICE void pack(const Items& items, u64 keep, T* packed) {
    WW_UNROLL
    for (u32 row = 0; row < Items::ROWS; ++row) {
      const u32 row_keep = u32(keep >> row * Items::LEN) & ((1 << Items::LEN) - 1);
      const u32 through_lane = wave_inclusive_scan(popcount(row_keep), Sum{});
      const typename Items::Row own = items.get(row);
      T* next = packed + through_lane - popcount(row_keep);
      WW_UNROLL
      for (u32 i = 0; i < Items::LEN; ++i) {
        if (row_keep >> i & 1) *next++ = own[i];
      }
      packed += shuffle(through_lane, WAVE_SIZE - 1);
    }
  }

  static WW_DEVICE void report_total(const Params& params, u64 total) {
    params.kept[0] = total;
    if (total > params.output.capacity) params.fault.raise(Fault::OutputTooSmall);
  }
};

}  // namespace ww
