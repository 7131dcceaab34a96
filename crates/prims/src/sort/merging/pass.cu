// One pass of a merge sort, which merges pairs of runs in all long segments that have several: cut
// each pair's output into pieces, then merge each piece in a block.
#include "prims/block/merge.cuh"
#include "prims/sort/merging/plan.cuh"

namespace ww {

// A part of a pass's output. All positions count from the slices' start.
struct MergePiece {
  u64 first;
  u64 a_first;
  u64 a_next;  // The `a_first` of the next piece.
  u64 b_first;
  u32 count;  // The other fields are not set if it is 0.
  u32 passes_left;
};

// `words` has the number of pieces, and then the pieces.
template <class Piece, class Word>
WW_DEVICE Piece& piece_in(Span<Word> words, u64 index) {
  return reinterpret_cast<Piece&>(words[1 + index * (sizeof(Piece) / sizeof(u64))]);
}

template <class Plan, class Key, class Less, u32 PIECE_ITEMS>
struct CutRuns {
  static constexpr u32 TILE_PIECES = Plan::TILE_ITEMS / PIECE_ITEMS;
  static_assert(Plan::TILE_ITEMS % PIECE_ITEMS == 0);

  struct Params {
    Plan plan;
    Packed less;
    Lodging<Key> keys;
    u32 pass;
    Span<u64> pieces;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const Plan& plan = params.plan;
    const u64 count = params.pass < plan.most_passes() ? plan.long_tile_count() * TILE_PIECES : 0;
    const u64 first = u64(block_index()) * BLOCK_THREADS + thread_index();
    if (first == 0) params.pieces[0] = count;
    for (u64 index = first; index < count; index += u64(block_count()) * BLOCK_THREADS) {
      cut(params, index);
    }
  }

  static WW_DEVICE void cut(const Params& params, u64 index) {
    MergePiece& piece = piece_in<MergePiece>(params.pieces, index);
    const auto [segment, tile] = params.plan.long_tile(index / TILE_PIECES);
    const u64 first = segment.begin + (tile * TILE_PIECES + index % TILE_PIECES) * PIECE_ITEMS;
    const u32 passes = Plan::passes_of(segment.size());
    if (first >= segment.end || params.pass >= passes) {
      piece.count = 0;
      return;
    }

    const u64 run_len = u64(Plan::TILE_ITEMS) << params.pass;
    const u64 begin = segment.begin + (tile >> (params.pass + 1)) * 2 * run_len;
    const u64 middle = min(begin + run_len, segment.end);
    const u64 end = min(middle + run_len, segment.end);
    const Key* keys = params.keys.before(passes - params.pass).data;
    const u64 from_a =
        merge_path<PIECE_ITEMS>(keys + begin, middle - begin, keys + middle, end - middle,
                                first - begin, params.less.template as<Less>());

    piece.first = first;
    piece.a_first = begin + from_a;
    piece.b_first = middle + (first - begin - from_a);
    piece.count = u32(min(end - first, PIECE_ITEMS));
    piece.passes_left = passes - params.pass;
    if (first > begin) piece_in<MergePiece>(params.pieces, index - 1).a_next = begin + from_a;
    if (end - first <= PIECE_ITEMS) piece.a_next = middle;
  }
};

template <class Key, class Less, class Value, u32 ITEMS>
struct MergeRuns {
  struct Params {
    Packed less;
    Lodging<Key> keys;
    Lodging<Value> values;
    Span<const u64> pieces;
  };

  using Shared = BlockMerge<Key, Value, ITEMS>;

  static WW_DEVICE void run(const Params& params, Shared& shared) {
    const u64 count = params.pieces[0];
    for (u64 index = block_index(); index < count; index += block_count()) {
      const MergePiece piece = piece_in<const MergePiece>(params.pieces, index);
      if (piece.count == 0) continue;
      if (is_prefetcher()) prefetch_piece(params, index + 2 * PREFETCH_DISTANCE, count);
      shared.merge({piece.first, piece.count, piece.a_first, piece.a_next, piece.b_first},
                   column(params.keys, piece), column(params.values, piece),
                   params.less.template as<Less>());
      block_barrier();
    }
  }

  static WW_DEVICE void prefetch_piece(const Params& params, u64 index, u64 count) {
    if (index >= count) return;
    const MergePiece& piece = piece_in<const MergePiece>(params.pieces, index);
    if (piece.count == 0) return;
    const Span<Key> keys = params.keys.before(piece.passes_left);
    const u32 a_count = u32(min(piece.a_next - piece.a_first, piece.count));
    prefetch(keys, piece.a_first, a_count);
    prefetch(keys, piece.b_first, piece.count - a_count);
  }

  template <class T>
  static WW_DEVICE MergeColumn<T> column(const Lodging<T>& lodging, const MergePiece& piece) {
    const Span<T> source = lodging.before(piece.passes_left);
    const Span<const T> runs{source.data, source.capacity};
    return {runs, runs, lodging.before(piece.passes_left - 1)};
  }
};

}  // namespace ww
