// Gather and scatter. An index stands for a row of items, often of one. Rows move as words, so
// neighbouring threads share a large one.
#include "prims/block/tile.cuh"

namespace ww {

// One side is walked in order, and the other is reached through the indices. Index is unsigned.
template <bool GATHERS, u32 WORD_BYTES, class Index, u32 WORDS>
struct Permute {
  using Word = AlignedWords<WORD_BYTES>;
  static constexpr u32 TILE_WORDS = BLOCK_THREADS * WORDS;
  static constexpr u64 SKIPPED = ~u64(0);

  struct Params {
    Span<const Word> input;  // Capacities and lengths count items, not words.
    Span<const Index> indices;
    Span<Word> output;
    Span<u64> gathered_len;  // It may be absent.
    u64 row_len;
    u32 row_words;
    u64 greatest_index;  // Above it lie the negative values of a signed type.
    FaultFlag fault;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 input_rows = whole_rows(params, params.input.size());
    const u64 rows = GATHERS ? params.indices.size() : min(params.indices.size(), input_rows);
    const u64 reach = GATHERS ? input_rows : whole_rows(params, params.output.capacity);
    const u64 len = rows * params.row_words;
    if (params.gathered_len.is_present() && block_index() == 0 && thread_index() == 0) {
      params.gathered_len[0] = rows * params.row_len;
    }
    bool is_faulty = false;
    for (u64 tile = block_index(); tile * TILE_WORDS < len; tile += block_count()) {
      const u64 first = tile * TILE_WORDS;
      const u32 count = items_in_tile(len, tile, TILE_WORDS);

      // Find where each word is on the indexed side.
      const u64 first_row = params.row_words == 1 ? first : first / params.row_words;
      const u32 skew = u32(first - first_row * params.row_words);
      u64 places[WORDS];
      WW_UNROLL
      for (u32 i = 0; i < WORDS; ++i) {
        const u32 word = min(own_word(i), count - 1) + skew;
        const u32 row = params.row_words == 1 ? word : word / params.row_words;
        const u64 index = params.indices[first_row + row];
        const bool is_in_range = index < reach && index <= params.greatest_index;
        is_faulty |= !is_in_range;
        const u64 place = index * params.row_words + (word - row * params.row_words);
        places[i] = is_in_range && own_word(i) < count ? place : SKIPPED;
      }

      // Load all words before storing any, to have many loads in flight.
      Word words[WORDS] = {};
      WW_UNROLL
      for (u32 i = 0; i < WORDS; ++i) {
        const u64 source = GATHERS ? places[i] : first + own_word(i);
        if (places[i] != SKIPPED) words[i] = params.input.data[source];
      }
      WW_UNROLL
      for (u32 i = 0; i < WORDS; ++i) {
        const u64 target = GATHERS ? first + own_word(i) : places[i];
        if (places[i] != SKIPPED) params.output.data[target] = words[i];
      }
    }
    if (is_faulty) params.fault.raise(Fault::IndexOutOfRange);
  }

  static WW_DEVICE u64 whole_rows(const Params& params, u64 items) {
    return params.row_len == 1 ? items : items / params.row_len;
  }

  static WW_DEVICE u32 own_word(u32 i) { return i * BLOCK_THREADS + thread_index(); }
};

}  // namespace ww
