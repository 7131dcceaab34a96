// Select, partition, unique and run length, in one pass. Each wave packs what it keeps in shared
// memory, while the block learns how many items earlier tiles kept.
#include "prims/block/lookback.cuh"
#include "prims/block/pack.cuh"
#include "prims/block/scan.cuh"
#include "prims/block/ticket.cuh"
#include "prims/block/tile.cuh"
#include "prims/compact/judges.cuh"
#include "prims/compact/writers.cuh"

namespace ww {

// `Map` makes a T of each `Source`. Only a partition in three has a `SecondJudge`.
template <class Source, class Map, class T, class Judge, class SecondJudge, class Writer, u32 LEN,
          u32 ROWS>
struct Compact {
  using Items = Tile<T, LEN, ROWS>;
  using Value = typename Writer::Value;
  using Values = Tile<Value, LEN, ROWS>;
  using Staged = typename Writer::Staged;
  static constexpr u32 PARTS = Writer::PARTS;
  static_assert(Items::ITEMS <= 1 << 16, "positions are staged in 16 bits");

  // The items of the first part. Then, if needed, those of the second part, or where the last kept
  // item is. The size of a partition's last part follows from the others.
  template <class Word>
  using Tally = Vector<Word, PARTS == 3 || Writer::MEASURES_GAPS ? 2 : 1>;

  struct Combine {
    template <class Word>
    WW_DEVICE Tally<Word> operator()(Tally<Word> left, Tally<Word> right) const {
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
    u32 is_in_place;
    Span<u64> states;
  };

  struct Shared {
    Staged packed[BLOCK_WAVES][Items::WAVE_ITEMS];
    Ticket ticket;
    BlockScan<Tally<u32>> scan;
    Tally<u64> before_tile;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const u64 len = params.input.size();
    const u64 tiles = div_ceil(len, Items::ITEMS);
    if (tiles == 0 && block_index() == 0 && thread_index() == 0) report_nothing(params.targets);
    const Combine combine;
    const Lookback<Tally<u64>, Combine> lookback(params.states, tiles, combine);

    shared.ticket.for_each_tile(lookback.ticket_counter(), tiles, [&](u64 tile) {
      const u64 first = tile * Items::ITEMS;
      const u32 count = items_in_tile(len, tile, Items::ITEMS);

      // Count first: later tiles are waiting for that.
      const Items items = load(params, first, count);
      Values values;
      if constexpr (!IS_SAME<Value, Nothing>) values.load(&params.values[first], count, Value{});
      const Vector<u64, PARTS> keep = judge(params, items, first, count);
      const Tally<u32> of_wave = wave_reduce(tally(keep), combine);
      const Scanned<Tally<u32>> waves = shared.scan.of_waves(of_wave, Tally<u32>{}, combine);
      const Tally<u64> of_tile = from_start(waves.total, first);
      if (thread_index() == 0 && !params.is_in_place) lookback.publish(tile, of_tile);

      const u32 wave_first = min(wave_index() * Items::WAVE_ITEMS, count);
      const auto wave_lens = part_lens(of_wave, min(count - wave_first, Items::WAVE_ITEMS));
      Staged* packed = shared.packed[wave_index()];
      WW_UNROLL
      for (u32 part = 0; part < PARTS; packed += wave_lens[part++]) {
        pack(items, values, keep[part], packed);
      }

      // Later tiles may overwrite this one once it has published, so its items must have arrived.
      if (params.is_in_place) {
        block_barrier();
        if (thread_index() == 0) lookback.publish(tile, of_tile);
      }

      if (wave_index() == 0) {
        const Tally<u64> before = lookback.wait_for_prefix(tile, of_tile, Tally<u64>{});
        if (lane_index() == 0) {
          shared.before_tile = before;
          if (tile == tiles - 1) finish(params, combine(before, of_tile), len);
        }
      }
      block_barrier();

      // Write out as much as fits.
      const Tally<u64> before = combine(shared.before_tile, from_start(waves.before, first));
      const auto ranks = part_lens(before, first + wave_first);
      packed = shared.packed[wave_index()];
      WW_UNROLL
      for (u32 part = 0; part < PARTS; packed += wave_lens[part++]) {
        Writer::write(params.targets,
                      {packed, wave_lens[part], part, ranks[part], first, last_kept(before)});
      }
    });
  }

  static WW_DEVICE Items load(const Params& params, u64 first, u32 count) {
    Tile<Source, LEN, ROWS> sources;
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
  static WW_DEVICE Vector<u64, PARTS> judge(const Params& params, const Items& items, u64 first,
                                            u32 count) {
    Vector<u64, PARTS> keep;
    keep[0] = Judge::judge(params.criterion, items, params.input, first, count);
    if constexpr (PARTS > 1) keep[PARTS - 1] = Items::mask_below(count) & ~keep[0];
    if constexpr (PARTS == 3) {
      keep[1] =
          keep[2] & SecondJudge::judge(params.second_criterion, items, params.input, first, count);
      keep[2] &= ~keep[1];
    }
    return keep;
  }

  static WW_DEVICE Tally<u32> tally(const Vector<u64, PARTS>& keep) {
    Tally<u32> own{{popcount(keep[0])}};
    if constexpr (PARTS == 3) own[1] = popcount(keep[1]);
    if constexpr (Writer::MEASURES_GAPS) {
      if (keep[0] != 0) own[1] = position_of_bit<Items>(63 - leading_zeros(keep[0]));
    }
    return own;
  }

  // Makes an index of the position in a tally of the tile from `first`.
  static WW_DEVICE Tally<u64> from_start(Tally<u32> in_tile, u64 first) {
    Tally<u64> whole{{in_tile[0]}};
    if constexpr (PARTS == 3) whole[1] = in_tile[1];
    if constexpr (Writer::MEASURES_GAPS) whole[1] = in_tile[0] == 0 ? 0 : first + in_tile[1];
    return whole;
  }

  // How many of `all` items are in each part.
  template <class Word>
  static WW_DEVICE Vector<Word, 3> part_lens(Tally<Word> tally, Exactly<Word> all) {
    if constexpr (PARTS == 3) {
      return {{tally[0], tally[1], all - tally[0] - tally[1]}};
    } else {
      return {{tally[0], all - tally[0], 0}};
    }
  }

  static WW_DEVICE u64 last_kept(Tally<u64> tally) { return tally[Writer::MEASURES_GAPS ? 1 : 0]; }

  static WW_DEVICE void pack(const Items& items, const Values& values, u64 keep, Staged* packed) {
    WavePacker<Items, Staged> packer(keep, packed);
    WW_UNROLL
    for (u32 row = 0; row < ROWS; ++row) {
      const typename Items::Row own = items.get(row);
      typename Values::Row own_values{};
      if constexpr (!IS_SAME<Value, Nothing>) own_values = values.get(row);
      packer.pack_row(row, [&](u32 i) {
        return Writer::stage(own[i], own_values[i], Items::row_start(row) + i);
      });
    }
  }

  static WW_DEVICE void finish(const Params& params, Tally<u64> total, u64 len) {
    Writer::finish(params.targets, {part_lens(total, len), last_kept(total)}, len);
  }

  static WW_DEVICE void report_nothing(const typename Writer::Targets& targets) {
    targets.first.report(0, targets.fault);
    targets.second.report(0, targets.fault);
    targets.third.report(0, targets.fault);
  }
};

}  // namespace ww
