// Scans that start afresh at each run of equal keys. Timing never changes how terms are grouped,
// and they stay in order, so the operator need not commute and floats repeat their bits.
#pragma once
#include "prims/block/batches.cuh"
#include "prims/block/heads.cuh"
#include "prims/block/lookback.cuh"
#include "prims/block/pack.cuh"
#include "prims/block/scan.cuh"
#include "prims/block/ticket.cuh"
#include "prims/block/tile.cuh"
#include "prims/function.cuh"

namespace ww {

// What a stretch of items hands on: how many runs start in it, and the total of its last run so
// far. Both are kept as words of one size, so that there is no padding to pass between blocks.
template <class Total>
struct Carry {
  using Word = typename AlignedWords<sizeof(Total)>::Word;
  using HeadWords = WordsOf<u64, Word>;
  using TotalWords = WordsOf<Total>;

  HeadWords head_words;
  TotalWords total_words;

  static WW_DEVICE Carry of(u64 heads, Total total) {
    return {bit_cast<HeadWords>(heads), bit_cast<TotalWords>(total)};
  }

  WW_DEVICE u64 heads() const { return bit_cast<u64>(head_words); }
  WW_DEVICE Total total() const { return bit_cast<Total>(total_words); }
};

template <class Total, class Op>
struct JoinCarries {
  Op op;

  WW_DEVICE Carry<Total> operator()(Carry<Total> left, Carry<Total> right) const {
    const Total total = right.heads() > 0 ? right.total() : op(left.total(), right.total());
    return Carry<Total>::of(left.heads() + right.heads(), total);
  }
};

template <class Key, class T>
struct KeyedInput {
  Span<const Key> keys;
  Span<const T> values;
  Packed same;
  Packed op;
  Packed identity;
  Batching batching;
  Span<u64> states;
};

// Scans a `WaveTile` of values that follow a run with the total `earlier_rows`, and gives the total
// of the last run. A run's total starts as `begin(first value)`. For each row, `visit(row, before,
// through)` gets the totals without and with each item; before a head, that is of the run that ends
// there.
template <class Values, class Total, class Op, class Begin, class Visit>
WW_DEVICE Total scan_runs(const Values& values, typename Values::Mask heads, Total earlier_rows,
                          Op op, Begin begin, Visit visit) {
  constexpr u32 LEN = Values::LEN;
  WW_UNROLL
  for (u32 row = 0; row < Values::ROWS; ++row) {
    const typename Values::Row own = values.get(row);
    const u32 own_heads = u32(heads >> row * LEN) & ((1 << LEN) - 1);
    const auto append = [&](Total total, u32 i) {
      return own_heads >> i & 1 ? begin(widen(own[i])) : op(total, widen(own[i]));
    };
    Total total = own_heads & 1 ? begin(widen(own[0])) : widen(own[0]);
    WW_UNROLL
    for (u32 i = 1; i < LEN; ++i) total = append(total, i);

    // A lane takes in the lanes below it, down to the nearest that has a head.
    const LaneMask with_heads = ballot(own_heads != 0) & (lanes_below() << 1 | 1);
    const u32 reach = lane_index() - highest_lane(with_heads | 1);
    WW_UNROLL
    for (u32 distance = 1; distance < WAVE_SIZE; distance *= 2) {
      const Total earlier = shuffle_up(total, distance);
      if (reach >= distance) total = op(earlier, total);
    }
    if (with_heads == 0) total = op(earlier_rows, total);

    // This wraps around, so lane 0 gets the row's end.
    const Total from_below = shuffle_up(total, 1);
    Vector<Total, LEN> before, through;
    WW_UNROLL
    for (u32 i = 0; i < LEN; ++i) {
      before[i] = i > 0 ? through[i - 1] : lane_index() == 0 ? earlier_rows : from_below;
      through[i] = append(before[i], i);
    }
    visit(row, before, through);
    earlier_rows = shuffle(total, WAVE_SIZE - 1);
  }
  return earlier_rows;
}

// Lives in shared memory, and does what reduce and scan by key have in common.
template <class Key, class Same, class T, class Op, u32 LEN, u32 ROWS, u32 ROOM = LEN * ROWS>
class KeyedTiles {
 public:
  using Total = Wide<T>;
  using Keys = WaveTile<Key, LEN, ROWS>;
  using Values = WaveTile<T, LEN, ROWS>;
  using Tiles = Batches<Keys, ROOM>;

  // Padding continues the last run, and adds nothing to it.
  struct Batch {
    Keys keys;
    Values values;
    typename Keys::Mask heads;

    WW_DEVICE Batch(const KeyedInput<Key, T>& input, Stretch own) {
      keys.load(input.keys.data + own.first, own.count, Key{});
      values.load(input.values.data + own.first, own.count, input.identity.template as<T>());
      heads = find_heads(keys, input.keys, own.first, own.count, input.same.template as<Same>());
    }
  };

  // Calls `work(stretch, exchange)` with the whole block, for its share of the tiles. That must
  // call `exchange(carry)` once, with the carry of its wave's stretch, and gets that of all items
  // before.
  template <class Work>
  WW_DEVICE void for_each(const KeyedInput<Key, T>& input, u64 len, Work work) {
    const Tiles batches(len, input.batching, [&](u64 index) {
      return !input.same.template as<Same>()(input.keys[index - 1], input.keys[index]);
    });
    const u64 tiles = batches.tiles();
    const Carry<Total> nothing = Carry<Total>::of(0, widen(input.identity.template as<T>()));
    const Lookback<Carry<Total>, Join> lookback(input.states, tiles, {input.op.template as<Op>()});

    ticket_.for_each_tile(lookback.ticket_counter(), tiles, [&](u64 tile) {
      work(batches.of_wave(tile), [&](Carry<Total> of_wave) {
        return prefixes_.exchange(lookback, tile, of_wave, nothing);
      });
    });
  }

 private:
  using Join = JoinCarries<Total, Op>;

  Ticket ticket_;
  WavePrefixes<Carry<Total>> prefixes_;
};

}  // namespace ww
