// Gather and scatter. Items move as words, so neighbouring threads share a large item.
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
    u32 item_words;
    u64 greatest_index;  // Above it lie the negative values of a signed type.
    FaultFlag fault;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 items =
        GATHERS ? params.indices.size() : min(params.indices.size(), params.input.size());
    const u64 reach = GATHERS ? params.input.size() : params.output.capacity;
    const u64 len = items * params.item_words;
    bool is_faulty = false;
    for (u64 tile = block_index(); tile * TILE_WORDS < len; tile += block_count()) {
      const u64 first = tile * TILE_WORDS;
      const u32 count = items_in_tile(len, tile, TILE_WORDS);

      // Find where each word is on the indexed side.
      const u64 first_item = params.item_words == 1 ? first : first / params.item_words;
      const u32 skew = u32(first - first_item * params.item_words);
      u64 places[WORDS];
      WW_UNROLL
      for (u32 i = 0; i < WORDS; ++i) {
        const u32 word = min(own_word(i), count - 1) + skew;
        const u32 item = params.item_words == 1 ? word : word / params.item_words;
        const u64 index = params.indices[first_item + item];
        const bool is_in_range = index < reach && index <= params.greatest_index;
        is_faulty |= !is_in_range;
        const u64 place = index * params.item_words + (word - item * params.item_words);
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

  static WW_DEVICE u32 own_word(u32 i) { return i * BLOCK_THREADS + thread_index(); }
};

}  // namespace ww
