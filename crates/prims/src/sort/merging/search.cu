// A pass for few items, which does much more work than `MergeRuns` but in one short launch: each
// item finds its place by a binary search of every other run of its group.
#include "prims/sort/merging/plan.cuh"

namespace ww {

// A thread has one item, and makes SEARCHES searches at a time, so that their loads overlap.
template <class Plan, class Key, class Less, class Value, u32 SEARCHES>
struct SearchRuns {
  static constexpr bool HAS_VALUES = !IS_SAME<Value, Nothing>;

  struct Params {
    Plan plan;
    Packed less;
    Lodging<Key> keys;
    Lodging<Value> values;
    u32 pass;
    Span<const u64> cuts;  // Absent.
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    await_earlier_work();
    const u64 count = params.plan.template piece_count<BLOCK_THREADS>(params.pass);
    for (u64 index = block_index(); index < count; index += block_count()) {
      const Piece piece = params.plan.template piece<BLOCK_THREADS>(params.pass, index);
      if (thread_index() < piece.items.size()) move_item(params, piece);
    }
  }

  static WW_DEVICE void move_item(const Params& params, const Piece& piece) {
    const u64 index = piece.items.begin + thread_index();
    const Span<Key> keys = params.keys.before(piece.passes_left);
    const Key key = keys[index];
    Value value;
    if constexpr (HAS_VALUES) value = params.values.before(piece.passes_left)[index];

    const u32 place = place_of(key, keys.data, piece, params.less.template as<Less>());
    const Span<Key> merged = params.keys.before(piece.passes_left - 1);
    if (!HAS_VALUES || params.keys.is_moved_by(piece.passes_left)) merged[place] = key;
    if constexpr (HAS_VALUES) params.values.before(piece.passes_left - 1)[place] = value;
  }

  // It lies in the group, whatever the comparator does. Few items have indices of 31 bits.
  static WW_DEVICE u32 place_of(const Key& key, const Key* keys, const Piece& piece, Less less) {
    const u32 run_len = u32(piece.run_len);
    const u32 begin = u32(piece.group.begin);
    const u32 end = u32(piece.group.end);
    const u32 own_run = (u32(piece.items.begin) - begin) / run_len;
    u32 place = u32(piece.items.begin) + thread_index() - own_run * run_len;
    WW_NO_UNROLL
    for (u32 done = 0; done + 1 < piece.runs; done += SEARCHES) {
      // A cursor is at the last key that is known to precede. Only the last run can be short.
      i32 cursors[SEARCHES];
      const i32 earlier_runs = i32(own_run - done);
      WW_UNROLL
      for (u32 i = 0; i < SEARCHES; ++i) {
        cursors[i] = i32(min(begin + (done + i + (i32(i) >= earlier_runs)) * run_len, end)) - 1;
        place -= cursors[i];
      }
      // Steps of half of what is left, rounded up, reach any count from none to all.
      WW_NO_UNROLL
      for (u32 left = run_len; left > 0; left /= 2) {
        WW_UNROLL
        for (u32 i = 0; i < SEARCHES; ++i) {
          const i32 probe = min(cursors[i] + i32(div_ceil(left, 2)), i32(end) - 1);
          const Key other = keys[probe];
          const bool precedes = less(other, key) | ((i32(i) < earlier_runs) & !less(key, other));
          cursors[i] = precedes ? probe : cursors[i];
        }
      }
      WW_UNROLL
      for (u32 i = 0; i < SEARCHES; ++i) place += cursors[i];
    }
    return place;
  }
};

}  // namespace ww
