// A total for each run of equal keys, in one pass. Each head writes its own key, and the total of
// the run before it. Both wait in shared memory for the look-back.
#include "prims/by_key/runs.cuh"

namespace ww {

// A thread has ROOM to stage that many heads.
template <class Key, class Same, class T, class Op, u32 LEN, u32 ROWS, u32 ROOM>
struct ReduceByKey {
  using Keyed = KeyedTiles<Key, Same, T, Op, LEN, ROWS, ROOM>;
  using Keys = typename Keyed::Keys;
  using Total = Wide<T>;
  using Staged = Couple<WordsOf<Key>, WordsOf<Total>>;

  struct Params {
    KeyedInput<Key, T> input;
    CountedOutput<Key> keys;
    CountedOutput<T> totals;
    FaultFlag fault;
  };

  struct Shared {
    alignas(WIDEST_ACCESS) Staged packed[BLOCK_WAVES][ROOM * WAVE_SIZE];
    Keyed keyed;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    await_earlier_work();
    const Op op = params.input.op.template as<Op>();
    const Total identity = widen(params.input.identity.template as<T>());
    const u64 len = params.input.keys.size();
    if (len == 0 && block_index() == 0 && thread_index() == 0) report(params, 0);

    shared.keyed.for_each(params.input, len, [&](Stretch own, auto exchange) {
      Staged* packed = shared.packed[wave_index()];
      // The totals of the last run so far, and of the last at the end of what is staged.
      Total last_run = identity, last_staged_run = identity;
      u32 unstaged_heads = 0;
      Carry<Total> before;
      u64 run;

      const auto take = [&](Stretch stretch, bool stages, u32& held) {
        const typename Keyed::Batch batch(params.input, stretch);
        WavePacker<Keys, Staged> packer(stages ? batch.heads : 0, packed, held);
        last_run =
            scan_runs(batch.values, batch.heads, last_run, op, Unchanged{},
                      [&](u32 row, const Vector<Total, LEN>& before, const Vector<Total, LEN>&) {
                        const typename Keys::Row keys = batch.keys.get(row);
                        packer.pack_row(row, [&](u32 i) { return stage(keys[i], before[i]); });
                      });
        if (stages) {
          last_staged_run = last_run;
        } else {
          unstaged_heads += popcount(batch.heads);
        }
      };

      const auto meet = [&](u32 held) {
        const u32 heads = held + wave_reduce(unstaged_heads, Sum{});
        before = exchange(Carry<Total>::of(heads, last_run));
        run = before.heads();
        // No head ends the last run.
        if (own.count > 0 && own.first + own.count == len && lane_index() == 0) {
          const Total total = heads > 0 ? last_run : op(before.total(), last_run);
          params.totals.put(run + heads - 1, narrow<T>(total));
          report(params, run + heads);
        }
      };

      // Only the wave's first head ends a run that started before the wave.
      const auto flush = [&](u32 held) {
        if (held > 0) {
          const auto total_before = [&](u32 i) { return bit_cast<Total>(packed[i].second); };
          params.keys.put_all(run, held, [&](u32 i) { return bit_cast<Key>(packed[i].first); });
          params.totals.put_all(run, held - 1,
                                [&](u32 i) { return narrow<T>(total_before(i + 1)); });
          if (lane_index() == 0 && run > 0) {
            const Total own_part = total_before(0);
            params.totals.put(
                run - 1,
                narrow<T>(run == before.heads() ? op(before.total(), own_part) : own_part));
          }
        }
        run += held;
        last_run = last_staged_run;
      };

      Keyed::Tiles::in_rounds(own, take, meet, flush);
    });
  }

  static WW_DEVICE Staged stage(Key key, Total before) {
    return {bit_cast<WordsOf<Key>>(key), bit_cast<WordsOf<Total>>(before)};
  }

  static WW_DEVICE void report(const Params& params, u64 runs) {
    params.keys.report(runs, params.fault);
    params.totals.report(runs, params.fault);
  }
};

}  // namespace ww
