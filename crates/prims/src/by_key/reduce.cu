// A total for each run of equal keys, in one pass. Each head writes its own key, and the total of
// the run before it. Both wait in shared memory for the look-back.
#include "prims/by_key/runs.cuh"

namespace ww {

template <class Key, class Same, class T, class Op, u32 LEN, u32 ROWS>
struct ReduceByKey {
  using Tiles = KeyedTiles<Key, Same, T, Op, LEN, ROWS>;
  using Keys = typename Tiles::Keys;
  using Total = Wide<T>;
  using Staged = Couple<Key, Total>;

  struct Params {
    KeyedInput<Key, T> input;
    CountedOutput<Key> keys;
    CountedOutput<T> totals;
    FaultFlag fault;
  };

  struct Shared {
    Staged packed[BLOCK_WAVES][Keys::WAVE_ITEMS];
    Tiles tiles;
  };

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const Op op = params.input.op.template as<Op>();
    const Total identity = widen(params.input.identity.template as<T>());
    const u64 len = params.input.keys.size();
    if (len == 0 && block_index() == 0 && thread_index() == 0) report(params, 0);

    shared.tiles.for_each(params.input, len, [&](const auto& tile, auto exchange) {
      Staged* packed = shared.packed[wave_index()];
      WavePacker<Keys, Staged> packer(tile.heads, packed);
      const Total last_run =
          scan_runs(tile.values, tile.heads, identity, op, Unchanged{},
                    [&](u32 row, const Vector<Total, LEN>& before, const Vector<Total, LEN>&) {
                      const typename Keys::Row keys = tile.keys.get(row);
                      packer.pack_row(row, [&](u32 i) { return Staged{keys[i], before[i]}; });
                    });
      const u32 heads = wave_reduce(popcount(tile.heads), Sum{});
      const Carry<Total> before = exchange(Carry<Total>::of(heads, last_run));

      // Only the wave's first head ends a run that started before the wave.
      for (u32 i = lane_index(); i < heads; i += WAVE_SIZE) {
        const Staged head = packed[i];
        const u64 run = before.heads() + i;
        const Total total = i == 0 ? op(before.total(), head.second) : head.second;
        params.keys.put(run, head.first);
        if (run > 0) params.totals.put(run - 1, narrow<T>(total));
      }

      // No head ends the last run.
      if (tile.first + tile.count == len && thread_index() == BLOCK_THREADS - 1) {
        const u64 runs = before.heads() + heads;
        params.totals.put(runs - 1, narrow<T>(heads > 0 ? last_run : op(before.total(), last_run)));
        report(params, runs);
      }
    });
  }

  static WW_DEVICE void report(const Params& params, u64 runs) {
    params.keys.report(runs, params.fault);
    params.totals.report(runs, params.fault);
  }
};

}  // namespace ww
