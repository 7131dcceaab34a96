// Segmented reduction over offsets or ranges.
//
// In the first launch each segment has a team, of one lane up to a block. A segment that is too
// long for a few lanes gets their whole wave, and one that is too long for that goes to the
// backlog. The second launch cuts the backlog into even shares, one for each wave.
#include "prims/segments/backlog.cuh"
#include "prims/segments/goals.cuh"
#include "prims/segments/team.cuh"

namespace ww {

// Goal is Combining or Seeking. A lane has STEPS loads in flight.
template <class Goal, u32 STEPS, bool COMMUTES>
struct ReduceByTeams {
  using Total = typename Goal::Total;
  static constexpr u32 WAVE_LOAD = WAVE_SIZE * WIDEST_LEN<typename Goal::Item>;

  struct Params {
    typename Goal::Operands operands;
    u32 team_bits;          // Of threads.
    u32 longest_for_lanes;  // The most items for a team of less than a wave.
    Backlog backlog;
  };

  struct Shared {
    BacklogWriter::Shared writer;
    Total wave_totals[BLOCK_WAVES];
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const Goal goal{params.operands};
    const u64 len = params.operands.input.size();
    const u64 count = params.operands.segments.given_count();
    if (params.operands.count.is_present() && block_index() == 0 && thread_index() == 0) {
      params.operands.count[0] = count;
    }

    const Team lanes{min(params.team_bits, Team::of_wave().bits)};
    const u32 wave_bits = params.team_bits - lanes.bits;
    const u32 team_wave = wave_index() & ((1 << wave_bits) - 1);
    const u32 teams = BLOCK_THREADS >> params.team_bits;
    BacklogWriter backlog(params.backlog, shared.writer);
    for (u64 first = u64(block_index()) * teams; first < count; first += block_count() * teams) {
      const u64 segment = first + (thread_index() >> params.team_bits);
      const bool exists = segment < count;
      const Range range = exists ? params.operands.segments.given_range(segment, len) : Range{};
      if (lanes.size() < WAVE_SIZE) {
        reduce_by_lanes(params, goal, backlog, lanes, segment, exists, range, len);
      } else {
        const bool is_kept = exists && !backlog.takes(segment, range.size());
        const Range part = part_of(is_kept ? range : Range{}, team_wave, wave_bits);
        Total total = reduce_range<STEPS, COMMUTES>(goal, Team::of_wave(), part, len);
        if (wave_bits > 0) total = join_waves(goal, shared, total, team_wave);
        const bool is_last = (~thread_index() & ((1 << params.team_bits) - 1)) == 0;
        if (is_kept && is_last) goal.finish(segment, total);
      }
    }
    backlog.publish(team_wave == 0);
  }

  // The wave's teams take their short segments at once, and then the wave takes each other one.
  static WW_DEVICE void reduce_by_lanes(const Params& params, const Goal& goal,
                                        BacklogWriter& backlog, Team team, u64 segment, bool exists,
                                        Range range, u64 len) {
    const bool is_short = range.size() <= params.longest_for_lanes;
    const Total total = reduce_range<STEPS, COMMUTES>(goal, team, is_short ? range : Range{}, len);
    if (exists && is_short && team.is_last_lane()) goal.finish(segment, total);

    const Team wave = Team::of_wave();
    for (LaneMask left = ballot(!is_short && team.is_last_lane()); left != 0;) {
      const u32 lane = highest_lane(left);
      left ^= LaneMask(1) << lane;
      const u64 long_segment = shuffle(segment, lane);
      const Range long_range = shuffle(range, lane);
      if (backlog.takes(long_segment, long_range.size())) continue;
      const Total long_total = reduce_range<STEPS, COMMUTES>(goal, wave, long_range, len);
      if (wave.is_last_lane()) goal.finish(long_segment, long_total);
    }
  }

  // One of 2^bits parts.
  static WW_DEVICE Range part_of(Range range, u32 index, u32 bits) {
    const u64 part_len = ((range.size() >> bits) / WAVE_LOAD + 1) * WAVE_LOAD;
    const u64 begin = min(range.begin + index * part_len, range.end);
    return {begin, min(begin + part_len, range.end)};
  }

  // From each wave's last lane to the team's. The whole block calls it.
  static WW_DEVICE Total join_waves(const Goal& goal, Shared& shared, Total total, u32 team_wave) {
    if (lane_index() == WAVE_SIZE - 1) shared.wave_totals[wave_index()] = total;
    block_barrier();
    WW_UNROLL
    for (u32 back = 1; back < BLOCK_WAVES; ++back) {
      if (back <= team_wave) total = goal(shared.wave_totals[wave_index() - back], total);
    }
    block_barrier();
    return total;
  }
};

template <class Goal, u32 STEPS, bool COMMUTES>
struct ReduceBacklog {
  using Total = typename Goal::Total;

  struct Params {
    Backlog backlog;
    u32 least_share;
    // For each share, the totals of the segment that enters it and of the one that starts in it.
    Span<Total> parts;
    typename Goal::Operands operands;
  };

  using Shared = BacklogReader;

  static WW_DEVICE void run(const Params& params, Shared& reader) {
    await_earlier_work();
    const u64 items = reader.open(params.backlog);
    if (items == 0) return;

    const Goal goal{params.operands};
    const u64 len = params.operands.input.size();
    const u32 shares = u32(params.backlog.arrivals.capacity);
    const u64 share_len = max(div_ceil(items, shares), params.least_share);
    for (u32 share = block_index() * BLOCK_WAVES + wave_index(); share < shares;
         share += block_count() * BLOCK_WAVES) {
      const u64 share_end = min((share + 1) * share_len, items);
      for (u64 at = share * share_len; at < share_end;) {
        const auto [segment, end] = reader.find(params.backlog, at);
        const Range range = params.operands.segments.given_range(segment, len);
        const u64 start = end - range.size();
        const u64 stop = min(end, share_end);
        const Range part{range.begin + (at - start), range.begin + (stop - start)};
        const Total total = reduce_range<STEPS, COMMUTES>(goal, Team::of_wave(), part, len);
        const u32 first_share = u32(start / share_len);
        const u32 parts = u32((end - 1) / share_len) - first_share + 1;
        finish_part(params, goal, segment, total, first_share, share - first_share, parts);
        at = stop;
      }
    }
  }

  // The last wave to finish a part of a segment joins them all, in their own order.
  static WW_DEVICE void finish_part(const Params& params, const Goal& goal, u64 segment,
                                    Total total, u32 first_share, u32 part, u32 parts) {
    const bool has_total = lane_index() == WAVE_SIZE - 1;
    if (parts > 1) {
      const auto place = [&](u32 index) { return 2 * (first_share + index) + (index == 0); };
      bool is_last = false;
      if (has_total) {
        params.parts[place(part)] = total;
        is_last = atomic_add<Order::AcqRel>(&params.backlog.arrivals[first_share], 1) == parts - 1;
      }
      if (ballot(is_last) == 0) return;
      wave_barrier();
      total = join_parts(goal, parts, [&](u32 index) { return params.parts[place(index)]; });
    }
    if (has_total) goal.finish(segment, total);
  }
};

}  // namespace ww
