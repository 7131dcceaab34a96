// How rows are shared out among teams of lanes, which never wait for each other.
//
// A team is up to a wave, and has a row or, if rows are few and long, a part of one. It goes
// through that in turns. In each step of a turn, its lanes load neighbouring vectors. Terms are
// grouped by their place in the row alone.
#pragma once
#include "prims/segments/team.cuh"

namespace ww {

struct RowPart {
  u64 row;
  u32 index;  // Among the row's parts.
  Range items;
  bool exists;
};

// A Rust `RowsParam`.
struct Rows {
  u64 row_len;
  u64 part_len;
  u32 parts;  // Of a row.
  Team team;

  WW_DEVICE u64 count(u64 len) const { return div_ceil(len, row_len); }

  // Calls `work(part)` with the whole wave. Some of its teams may have none that exists.
  template <class Work>
  WW_DEVICE void for_each_part(u64 len, Work work) const {
    const u64 stride = u64(block_count()) * BLOCK_THREADS >> team.bits;
    for (u64 part = (u64(block_index()) * BLOCK_THREADS + thread_index()) >> team.bits;;
         part += stride) {
      const u64 row = parts == 1 ? part : part / parts;
      const u32 index = u32(part - row * parts);
      const u64 row_end = min((row + 1) * row_len, len);
      const u64 begin = min(row * row_len + index * part_len, row_end);
      const bool exists = row * row_len < len;
      if (ballot(exists) == 0) return;
      work(RowPart{row, index, {begin, min(begin + part_len, row_end)}, exists});
    }
  }
};

// What a lane has of a turn. In a whole one, no lane of the wave lacks an item or is misaligned.
template <u32 LEN, u32 STEPS, bool IS_WHOLE>
struct Turn {
  u64 first;
  u32 stride;
  i32 remaining;  // The part's items from `first` on, if they are few.

  WW_DEVICE u64 start(u32 step) const { return first + step * stride; }
  WW_DEVICE bool has(u32 step, u32 i) const {
    return IS_WHOLE || i32(i) < remaining - i32(step * stride);
  }

  template <class T>
  WW_DEVICE void load(const Span<const T>& items, Vector<T, LEN> (&own)[STEPS]) const {
    // Narrow items stay packed until all loads are in flight.
    AlignedWords<LEN * sizeof(T)> loaded[STEPS];
    WW_UNROLL
    for (u32 step = 0; step < STEPS; ++step) {
      const T* source = items.data + first + step * stride;
      Vector<T, LEN> vector{};
      if (IS_WHOLE || (has(step, LEN - 1) && is_vector_aligned<LEN>(source))) {
        vector = load_vector<LEN>(source);
      } else if (has(step, 0)) {
        WW_UNROLL
        for (u32 i = 0; i < LEN; ++i) vector[i] = has(step, i) ? source[i] : T{};
      }
      loaded[step] = bit_cast<AlignedWords<LEN * sizeof(T)>>(vector);
    }
    WW_UNROLL
    for (u32 step = 0; step < STEPS; ++step) own[step] = bit_cast<Vector<T, LEN>>(loaded[step]);
  }

  template <class T>
  WW_DEVICE void store(const Span<T>& items, u32 step, const Vector<T, LEN>& own) const {
    T* target = items.data + first + step * stride;
    if (IS_WHOLE || (has(step, LEN - 1) && is_vector_aligned<LEN>(target))) {
      return store_vector(target, own);
    }
    WW_UNROLL
    for (u32 i = 0; i < LEN; ++i) {
      if (has(step, i)) target[i] = own[i];
    }
  }
};

// Calls `work(turn)` with the whole wave. `is_aligned` is about the first of the `items`.
template <u32 LEN, u32 STEPS, class Work>
WW_DEVICE void for_each_turn(const Rows& rows, Range items, bool is_aligned, Work work) {
  const u32 stride = rows.team.size() * LEN;
  const u32 own = rows.team.lane() * LEN;
  u64 at = items.begin;
  WW_NO_UNROLL
  for (; ballot(!is_aligned || at + STEPS * stride > items.end) == 0; at += STEPS * stride) {
    work(Turn<LEN, STEPS, true>{at + own, stride, 0});
  }
  WW_NO_UNROLL
  for (; ballot(at < items.end) != 0; at += STEPS * stride) {
    const u32 count = u32(min(max(items.end, at) - at, STEPS * stride));
    work(Turn<LEN, STEPS, false>{at + own, stride, i32(count - own)});
  }
}

}  // namespace ww
