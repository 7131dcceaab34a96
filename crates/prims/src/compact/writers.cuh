// The policies that say what a compaction writes for the items that it keeps.
//
// `stage` makes what is packed in shared memory from an item, its value and its position in the
// wave's stretch. A whole wave calls `write` for each part. One thread calls `finish`, with the
// totals.
#pragma once
#include "prims/block/pack.cuh"

namespace ww {

template <class First, class Second>
struct Outputs {
  CountedOutput<First> first;
  CountedOutput<Second> second;
  CountedOutput<First> third;
  FaultFlag fault;
};

// What one wave has of one part.
template <class Staged>
struct Share {
  const Staged* packed;
  u32 count;
  u32 part;
  u64 rank;      // The items of this part before them.
  u64 first;     // The index at which positions start.
  u64 previous;  // The index of the kept item before them, for a writer that MEASURES_GAPS.
};

struct Totals {
  Vector<u64, 3> lens;  // Of the parts.
  u64 last_kept;        // An index, for a writer that MEASURES_GAPS.
};

// What a writer has unless it says otherwise.
struct PlainWriter {
  using Value = Nothing;
  static constexpr u32 PARTS = 1;
  static constexpr bool MEASURES_GAPS = false;
};

// With more parts than one, the last gets the items that no judge keeps.
template <class T, u32 PART_COUNT>
struct WriteItems : PlainWriter {
  using Staged = T;
  using Targets = Outputs<T, T>;
  static constexpr u32 PARTS = PART_COUNT;

  static WW_DEVICE Staged stage(T item, Nothing, u32) { return item; }

  static WW_DEVICE void write(const Targets& targets, const Share<Staged>& share) {
    output(targets, share.part).put_all(share.rank, share.count, [&](u32 i) {
      return share.packed[i];
    });
  }

  static WW_DEVICE void finish(const Targets& targets, const Totals& totals, u64) {
    WW_UNROLL
    for (u32 part = 0; part < PARTS; ++part) {
      output(targets, part).report(totals.lens[part], targets.fault);
    }
  }

  static WW_DEVICE const CountedOutput<T>& output(const Targets& targets, u32 part) {
    return part == 0 ? targets.first : part == 1 ? targets.second : targets.third;
  }
};

// A writer that stages only where its items are.
struct PositionWriter : PlainWriter {
  using Staged = u16;

  template <class T>
  static WW_DEVICE Staged stage(T, Nothing, u32 position) {
    return u16(position);
  }
  static WW_DEVICE u32 position(Staged staged) { return staged; }
};

template <class Index>
struct WriteIndices : PositionWriter {
  using Targets = Outputs<Index, Nothing>;

  static WW_DEVICE void write(const Targets& targets, const Share<Staged>& share) {
    for (u32 i = lane_index(); i < share.count; i += WAVE_SIZE) {
      targets.first.put(share.rank + i, Index(share.first + share.packed[i]));
    }
  }

  static WW_DEVICE void finish(const Targets& targets, const Totals& totals, u64) {
    targets.first.report(totals.lens[0], targets.fault);
  }
};

template <class Key, class V>
struct WritePairs : PlainWriter {
  using Value = V;
  using Staged = Couple<Key, Value>;
  using Targets = Outputs<Key, Value>;

  static WW_DEVICE Staged stage(Key key, Value value, u32) { return {key, value}; }

  static WW_DEVICE void write(const Targets& targets, const Share<Staged>& share) {
    for (u32 i = lane_index(); i < share.count; i += WAVE_SIZE) {
      const Staged pair = share.packed[i];
      targets.first.put(share.rank + i, pair.first);
      targets.second.put(share.rank + i, pair.second);
    }
  }

  static WW_DEVICE void finish(const Targets& targets, const Totals& totals, u64) {
    targets.first.report(totals.lens[0], targets.fault);
    targets.second.report(totals.lens[0], targets.fault);
  }
};

// For `KeepHeads`. Each head writes its own key, and the length of the run before it.
template <class Key, class Count>
struct WriteRuns : PlainWriter {
  using Staged = Couple<WordsOf<Key>, u16>;
  using Targets = Outputs<Key, Count>;
  static constexpr bool MEASURES_GAPS = true;

  static WW_DEVICE Staged stage(Key key, Nothing, u32 position) {
    return {bit_cast<WordsOf<Key>>(key), u16(position)};
  }
  static WW_DEVICE u32 position(const Staged& staged) { return staged.second; }

  static WW_DEVICE void write(const Targets& targets, const Share<Staged>& share) {
    if (share.count == 0) return;
    const Staged* heads = share.packed;
    targets.first.put_all(share.rank, share.count,
                          [&](u32 i) { return bit_cast<Key>(heads[i].first); });
    targets.second.put_all(share.rank, share.count - 1,
                           [&](u32 i) { return Count(heads[i + 1].second - heads[i].second); });
    if (lane_index() == 0 && share.rank > 0) {
      targets.second.put(share.rank - 1, Count(share.first + heads[0].second - share.previous));
    }
  }

  static WW_DEVICE void finish(const Targets& targets, const Totals& totals, u64 len) {
    targets.second.put(totals.lens[0] - 1, Count(len - totals.last_kept));
    targets.first.report(totals.lens[0], targets.fault);
    targets.second.report(totals.lens[0], targets.fault);
  }
};

// For `KeepEndsOfLongRuns`. Each run's last item writes its offset and its length.
template <class Index>
struct WriteLongRuns : PositionWriter {
  using Targets = Outputs<Index, Index>;
  static constexpr bool MEASURES_GAPS = true;

  static WW_DEVICE void write(const Targets& targets, const Share<u16>& share) {
    const u32 first_tail = 1 - share.rank % 2;
    for (u32 i = first_tail + 2 * lane_index(); i < share.count; i += 2 * WAVE_SIZE) {
      const u64 head = i == 0 ? share.previous : share.first + share.packed[i - 1];
      const u64 run = (share.rank + i) / 2;
      targets.first.put(run, Index(head));
      targets.second.put(run, Index(share.first + share.packed[i] + 1 - head));
    }
  }

  static WW_DEVICE void finish(const Targets& targets, const Totals& totals, u64) {
    targets.first.report(totals.lens[0] / 2, targets.fault);
    targets.second.report(totals.lens[0] / 2, targets.fault);
  }
};

}  // namespace ww
