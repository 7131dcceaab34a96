// Reductions and scans of rows. Rows in several parts take two launches, of which the first finds
// the total of each part.
#include "prims/segments/goals.cuh"
#include "prims/segments/rows.cuh"

namespace ww {

// Goal is Combining or Seeking. If it COMMUTES, a team's lanes need not talk until the end.
template <class Goal, u32 STEPS, bool COMMUTES>
struct ReduceRows {
  using Item = typename Goal::Item;
  using Total = typename Goal::Total;
  static constexpr u32 LEN = WIDEST_LEN<Item>;

  struct Params {
    typename Goal::Operands operands;
    Rows rows;
    Span<Total> totals;  // Of the parts, if a row has several.
    u32 is_second_launch;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    await_earlier_work();
    const Goal goal{params.operands};
    const Rows& rows = params.rows;
    const u64 len = params.operands.input.size();
    if (params.operands.count.is_present() && block_index() == 0 && thread_index() == 0) {
      params.operands.count[0] = rows.count(len);
    }
    if (params.is_second_launch) return join_rows(params, goal, rows.count(len));
    rows.for_each_part(len, [&](const RowPart& part) {
      const Total total = reduce_part(goal, rows, part.items);
      if (!part.exists || !rows.team.is_last_lane()) return;
      if (rows.parts > 1) {
        params.totals[part.row * rows.parts + part.index] = total;
      } else {
        goal.finish(part.row, total);
      }
    });
  }

  // The team's last lane gets the total.
  static WW_DEVICE Total reduce_part(const Goal& goal, const Rows& rows, Range part) {
    const Span<const Item>& input = goal.operands.input;
    const bool is_aligned = is_vector_aligned<LEN>(input.data + part.begin);
    Total total[1] = {goal.identity()};
    for_each_turn<LEN, STEPS>(rows, part, is_aligned, [&](auto turn) {
      Vector<Item, LEN> items[STEPS];
      turn.load(input, items);
      Total totals[STEPS];
      WW_UNROLL
      for (u32 step = 0; step < STEPS; ++step) {
        const auto has = [&](u32 i) { return turn.has(step, i); };
        totals[step] = has(0) ? goal.total(items[step], turn.start(step), has) : goal.identity();
      }
      if constexpr (!COMMUTES) rows.team.scan(totals, goal);
      WW_UNROLL
      for (u32 step = 1; step < STEPS; ++step) totals[0] = goal(totals[0], totals[step]);
      total[0] = goal(total[0], totals[0]);
    });
    if constexpr (COMMUTES) {
      rows.team.scan(total,
                     [&](Total left, Total right) { return goal.in_any_order(left, right); });
    }
    return total[0];
  }

  // A wave takes a row.
  static WW_DEVICE void join_rows(const Params& params, const Goal& goal, u64 count) {
    const u32 parts = params.rows.parts;
    const u64 stride = u64(block_count()) * BLOCK_WAVES;
    for (u64 row = u64(block_index()) * BLOCK_WAVES + wave_index(); row < count; row += stride) {
      const Total total =
          join_parts(goal, parts, [&](u32 part) { return params.totals[row * parts + part]; });
      if (lane_index() == 0) goal.finish(row, total);
    }
  }
};

template <class Fold, u32 STEPS>
struct ScanRows {
  using Item = typename Fold::Item;
  using Result = typename Fold::Result;
  using Total = typename Fold::Total;
  static constexpr u32 LEN = SHARED_LEN<Item, Result>;

  struct Params {
    Span<const Item> input;
    Span<Result> output;  // It may be the input.
    FoldParam fold;
    u32 is_exclusive;
    Rows rows;
    Span<const Total> totals;  // From `ReduceRows`, if a row has several parts.
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    await_earlier_work();
    const Fold fold(params.fold);
    const Rows& rows = params.rows;
    rows.for_each_part(params.input.size(), [&](const RowPart& part) {
      // A row in several parts has whole waves as teams.
      Total carry = fold.initial;
      for (u32 first = 0; first < part.index; first += WAVE_SIZE) {
        const u32 index = first + lane_index();
        const Total earlier =
            index < part.index ? params.totals[part.row * rows.parts + index] : fold.identity;
        carry = fold.op(carry, wave_reduce(earlier, fold.op));
      }
      const bool is_aligned = is_vector_aligned<LEN>(params.input.data + part.items.begin) &&
                              is_vector_aligned<LEN>(params.output.data + part.items.begin);
      for_each_turn<LEN, STEPS>(rows, part.items, is_aligned,
                                [&](auto turn) { scan_turn(params, fold, turn, carry); });
    });
  }

  // Items that a lane lacks come after all the others, so their terms reach no result.
  template <class Turn>
  static WW_DEVICE void scan_turn(const Params& params, const Fold& fold, const Turn& turn,
                                  Total& carry) {
    const Rows& rows = params.rows;
    Vector<Item, LEN> items[STEPS];
    turn.load(params.input, items);
    Total through_lane[STEPS];
    WW_UNROLL
    for (u32 step = 0; step < STEPS; ++step) {
      through_lane[step] = Combining<Fold>::total(fold, items[step], [](u32) { return true; });
    }
    rows.team.scan(through_lane, fold.op);

    WW_UNROLL
    for (u32 step = 0; step < STEPS; ++step) {
      const Total earlier_lanes = shuffle_up(through_lane[step], 1);
      Total before = rows.team.lane() == 0 ? carry : fold.op(carry, earlier_lanes);
      Vector<Result, LEN> results;
      WW_UNROLL
      for (u32 i = 0; i < LEN; ++i) {
        const Total through = fold.op(before, fold.term(items[step][i]));
        results[i] = narrow<Result>(params.is_exclusive ? before : through);
        before = through;
      }
      if (turn.has(step, 0)) turn.store(params.output, step, results);
      carry = fold.op(carry, rows.team.of_last_lane(through_lane[step]));
    }
  }
};

}  // namespace ww
