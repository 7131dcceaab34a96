// Select, partition, unique and run length, in one pass. Each wave packs what it keeps in shared
// memory, until the block learns how many items earlier tiles kept.
#include "prims/block/batches.cuh"
#include "prims/block/lookback.cuh"
#include "prims/block/pack.cuh"
#include "prims/block/scan.cuh"
#include "prims/block/ticket.cuh"
#include "prims/block/tile.cuh"
#include "prims/compact/judges.cuh"
#include "prims/compact/writers.cuh"

namespace ww {

// `Map` makes a T of each `Source`. Only a partition in three has a `SecondJudge`. A thread has
// ROOM to stage that many items. A partition has tiles of one batch.
template <class Source, class Map, class T, class Judge, class SecondJudge, class Writer, u32 LEN,
          u32 ROWS, u32 ROOM>
struct Compact {
  using Items = WaveTile<T, LEN, ROWS>;
  using Mask = typename Items::Mask;
  using Value = typename Writer::Value;
  using Values = WaveTile<Value, LEN, ROWS>;
  using Staged = typename Writer::Staged;
  static constexpr u32 PARTS = Writer::PARTS;
  using Tiles = Batches<Items, ROOM>;

  // The items of the first part. Then, if needed, those of the second part, or the index of the
  // last kept item. The size of a partition's last part follows from the others.
  using Tally = Vector<u64, PARTS == 3 || Writer::MEASURES_GAPS ? 2 : 1>;

  struct Combine {
    WW_DEVICE Tally operator()(Tally left, Tally right) const {
      left[0] += right[0];
      if constexpr (PARTS == 3) left[1] += right[1];
      if constexpr (Writer::MEASURES_GAPS) left[1] = max(left[1], right[1]);
      return left;
    }
  };

  struct Params {
    Span<const Source> input;
    Span<const Value> values;
    Packed map;
    Criterion<typename Judge::Stencil> criterion;
    Criterion<typename SecondJudge::Stencil> second_criterion;
    typename Writer::Targets targets;
    Batching batching;
    Span<u64> states;
  };

  struct Shared {
    alignas(WIDEST_ACCESS) Staged packed[BLOCK_WAVES][ROOM * WAVE_SIZE];
    Ticket ticket;
    WavePrefixes<Tally> prefixes;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const u64 len = params.input.size();
    const Tiles batches(len, params.batching, [&](u64 index) {
      return Judge::is_known_to_keep(params.criterion, params.input, index);
    });
    const u64 tiles = batches.tiles();
    if (tiles == 0 && block_index() == 0 && thread_index() == 0) report_nothing(params.targets);
    const Lookback<Tally, Combine> lookback(params.states, tiles, Combine{});

    shared.ticket.for_each_tile(lookback.ticket_counter(), tiles, [&](u64 tile) {
      const Stretch own = batches.of_wave(tile);
      Staged* packed = shared.packed[wave_index()];
      Tally staged{}, before;
      Unstaged unstaged;

      const auto take = [&](Stretch batch, bool stages, u32& held) {
        Items items;
        Values values;
        if (stages || Judge::READS_ITEMS) items = load(params, batch.first, batch.count);
        if constexpr (!IS_SAME<Value, Nothing>) {
          if (stages) values.load(&params.values[batch.first], batch.count, Value{});
        }
        const Vector<Mask, PARTS> keep = judge(params, items, batch.first, batch.count);
        const u32 position = u32(batch.first - own.first);
        if (PARTS == 1 && !stages) return unstaged.add(keep[0], position);
        WW_UNROLL
        for (u32 part = 0; part < PARTS; ++part) {
          pack(items, values, position, {keep[part], packed, held});
          if (part == 0) staged[0] = held;
          if constexpr (PARTS == 3) {
            if (part == 1) staged[1] = held - staged[0];
          }
        }
      };

      // The tile is published only now. If all of it is staged, later tiles may overwrite it.
      const auto meet = [&](u32 held) {
        note_last(staged, packed, held, own);
        const Tally of_wave = Combine{}(staged, unstaged.of_wave(own));
        before = shared.prefixes.exchange(lookback, tile, of_wave, Tally{});
        if (tile == tiles - 1 && thread_index() == BLOCK_THREADS - 1) {
          const Tally total = Combine{}(before, of_wave);
          Writer::finish(params.targets, {part_lens(total, len), last_kept(total)}, len);
        }
      };

      // Write out as much as fits.
      const auto flush = [&](u32 held) {
        const Vector<u64, 3> counts = part_lens(staged, own.count);
        const Vector<u64, 3> ranks = part_lens(before, own.first);
        const Staged* next = packed;
        WW_UNROLL
        for (u32 part = 0; part < PARTS; next += counts[part++]) {
          Writer::write(params.targets,
                        {next, u32(counts[part]), part, ranks[part], own.first, last_kept(before)});
        }
        note_last(staged, packed, held, own);
        before = Combine{}(before, staged);
      };

      Tiles::in_rounds(own, take, meet, flush);
    });
  }

  // What a thread keeps of the batches for which there is no room yet.
  struct Unstaged {
    u32 count = 0;
    u32 last = 0;  // A position in the wave's stretch.

    WW_DEVICE void add(Mask keep, u32 position) {
      count += popcount(keep);
      if (keep != 0)
        last = position + position_of_bit<Items>(8 * sizeof(Mask) - 1 - leading_zeros(keep));
    }

    WW_DEVICE Tally of_wave(Stretch own) const {
      Tally all{};
      if (PARTS > 1 || ballot(count != 0) == 0) return all;
      all[0] = wave_reduce(count, Sum{});
      if constexpr (Writer::MEASURES_GAPS) all[1] = own.first + wave_reduce(last, Max{});
      return all;
    }
  };

  static WW_DEVICE void note_last(Tally& tally, const Staged* packed, u32 held, Stretch own) {
    if constexpr (Writer::MEASURES_GAPS) {
      if (held > 0) tally[1] = own.first + Writer::position(packed[held - 1]);
    }
  }

  static WW_DEVICE Items load(const Params& params, u64 first, u32 count) {
    WaveTile<Source, LEN, ROWS> sources;
    sources.load(&params.input[first], count, Source{});
    if constexpr (IS_SAME<Map, Unchanged>) {
      return sources;
    } else {
      const Map map = params.map.template as<Map>();
      Items items;
      WW_UNROLL
      for (u32 row = 0; row < ROWS; ++row) {
        const Vector<Source, LEN> own = sources.get(row);
        typename Items::Row mapped;
        WW_UNROLL
        for (u32 i = 0; i < LEN; ++i) mapped[i] = map(own[i]);
        items.set(row, mapped);
      }
      return items;
    }
  }

  // For each part, a bit for each of this thread's items.
  static WW_DEVICE Vector<Mask, PARTS> judge(const Params& params, const Items& items, u64 first,
                                             u32 count) {
    Vector<Mask, PARTS> keep;
    keep[0] = Judge::judge(params.criterion, items, params.input, first, count);
    if constexpr (PARTS > 1) keep[PARTS - 1] = Items::mask_below(count) & ~keep[0];
    if constexpr (PARTS == 3) {
      keep[1] =
          keep[2] & SecondJudge::judge(params.second_criterion, items, params.input, first, count);
      keep[2] &= ~keep[1];
    }
    return keep;
  }

  // How many of `all` items are in each part.
  static WW_DEVICE Vector<u64, 3> part_lens(Tally tally, u64 all) {
    if constexpr (PARTS == 3) {
      return {{tally[0], tally[1], all - tally[0] - tally[1]}};
    } else {
      return {{tally[0], all - tally[0], 0}};
    }
  }

  static WW_DEVICE u64 last_kept(Tally tally) { return tally[Writer::MEASURES_GAPS ? 1 : 0]; }

  // The batch starts at `position` of its stretch.
  static WW_DEVICE void pack(const Items& items, const Values& values, u32 position,
                             WavePacker<Items, Staged> packer) {
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const typename Items::Row own = items.get(row);
      typename Values::Row own_values{};
      if constexpr (!IS_SAME<Value, Nothing>) own_values = values.get(row);
      packer.pack_row(row, [&](u32 i) {
        return Writer::stage(own[i], own_values[i], position + Items::row_start(row) + i);
      });
    }
  }

  static WW_DEVICE void report_nothing(const typename Writer::Targets& targets) {
    targets.first.report(0, targets.fault);
    targets.second.report(0, targets.fault);
    targets.third.report(0, targets.fault);
  }
};

}  // namespace ww
