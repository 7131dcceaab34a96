// Teams of neighbouring lanes, and how one reduces a range of items.
#pragma once
#include "prims/block/scan.cuh"
#include "prims/block/tile.cuh"
#include "prims/segments/segments.cuh"

namespace ww {

// 2^bits lanes of a wave.
struct Team {
  u32 bits;

  static WW_DEVICE Team of_wave() { return {WAVE_SIZE == 64 ? 6u : 5u}; }

  WW_DEVICE u32 size() const { return 1 << bits; }
  WW_DEVICE u32 lane() const { return lane_index() & (size() - 1); }
  WW_DEVICE bool is_last_lane() const { return lane() == size() - 1; }

  // Scans each of STEPS values over the team's lanes.
  template <class T, u32 STEPS, class Op>
  WW_DEVICE void scan(T (&values)[STEPS], const Op& op) const {
    WW_NO_UNROLL
    for (u32 distance = 1; distance < size(); distance *= 2) {
      WW_UNROLL
      for (T& value : values) {
        const T earlier = shuffle_up(value, distance);
        if (lane() >= distance) value = op(earlier, value);
      }
    }
  }

  template <class T>
  WW_DEVICE T of_last_lane(const T& value) const {
    return shuffle(value, lane_index() | (size() - 1));
  }
};

// The whole wave calls this, each team with its own range among `len` items. The team's last lane
// gets the total. In a turn, a lane loads STEPS vectors. They start at multiples of their length,
// so loads are wide wherever the range begins, and terms are grouped by their indices alone.
template <u32 STEPS, bool COMMUTES, class Goal>
WW_DEVICE typename Goal::Total reduce_range(const Goal& goal, Team team, Range range, u64 len) {
  using Item = typename Goal::Item;
  using Total = typename Goal::Total;
  constexpr u32 LEN = WIDEST_LEN<Item>;
  using Words = AlignedWords<LEN * sizeof(Item)>;

  expect(range.end <= len, "a range is out of its slice's bounds");
  const Item* input = goal.operands.input.data;
  const bool is_wide = LEN == 1 || (is_vector_aligned<LEN>(input) && range.end <= len / LEN * LEN);
  const u32 stride = team.size() * LEN;
  u64 at = range.begin / LEN * LEN + team.lane() * LEN;
  u32 skipped = u32(max(range.begin, at) - at);
  Total total[1] = {goal.identity()};
  WW_NO_UNROLL
  for (; COMMUTES ? at < range.end : ballot(at < range.end) != 0; at += STEPS * stride) {
    const i32 remaining = i32(min(max(range.end, at) - at, STEPS * stride));
    const auto reaches = [&](u32 step, u32 i) { return i32(i) < remaining - i32(step * stride); };

    // Narrow items stay packed until all loads are in flight.
    Words loaded[STEPS] = {};
    if (is_wide) {
      WW_UNROLL
      for (u32 step = 0; step < STEPS; ++step) {
        const Item* source = input + at + step * stride;
        if (reaches(step, 0)) loaded[step] = bit_cast<Words>(load_vector<LEN>(source));
      }
    } else {
      WW_UNROLL
      for (u32 step = 0; step < STEPS; ++step) {
        const Item* source = input + at + step * stride;
        Vector<Item, LEN> items;
        WW_UNROLL
        for (u32 i = 0; i < LEN; ++i) items[i] = reaches(step, i) ? source[i] : Item{};
        loaded[step] = bit_cast<Words>(items);
      }
    }

    Total totals[STEPS];
    WW_UNROLL
    for (u32 step = 0; step < STEPS; ++step) {
      const auto items = bit_cast<Vector<Item, LEN>>(loaded[step]);
      totals[step] = goal.identity();
      WW_UNROLL
      for (u32 i = 0; i < LEN; ++i) {
        if (reaches(step, i) && (step > 0 || i >= skipped)) {
          totals[step] = goal(totals[step], goal.term(items[i], at + step * stride + i));
        }
      }
    }
    if constexpr (!COMMUTES) team.scan(totals, goal);
    WW_UNROLL
    for (u32 step = 1; step < STEPS; ++step) totals[0] = goal(totals[0], totals[step]);
    total[0] = goal(total[0], totals[0]);
    skipped = 0;
  }
  if constexpr (COMMUTES) {
    team.scan(total, [&](Total left, Total right) { return goal.in_any_order(left, right); });
  }
  return total[0];
}

// Combines `total_of(part)` for all `parts`, in order. Each lane of the wave takes some neighbours.
template <class Goal, class TotalOf>
WW_DEVICE typename Goal::Total join_parts(const Goal& goal, u32 parts, TotalOf total_of) {
  using Total = typename Goal::Total;
  constexpr u32 AT_ONCE = sizeof(Total) > WIDEST_ACCESS ? 1 : 8;
  const u32 share = div_ceil(parts, WAVE_SIZE);
  const u32 end = min((lane_index() + 1) * share, parts);
  Total total = goal.identity();
  WW_NO_UNROLL
  for (u32 first = lane_index() * share; first < end; first += AT_ONCE) {
    WW_UNROLL
    for (u32 i = 0; i < AT_ONCE; ++i) {
      const Total of_part = total_of(min(first + i, end - 1));
      total = goal(total, first + i < end ? of_part : goal.identity());
    }
  }
  return wave_reduce(total, goal);
}

}  // namespace ww
