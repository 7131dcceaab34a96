// Finds the word of a given rank, one digit at a time from the top.
#pragma once
#include "prims/block/scan.cuh"
#include "prims/op.cuh"

namespace ww::topk {

// As in `tuning/topk.rs`.
constexpr u32 BINS_PER_THREAD = 4;
constexpr u32 BINS = BINS_PER_THREAD * BLOCK_THREADS;

WW_DEVICE constexpr u32 bits_below(u32 power_of_two) {
  u32 bits = 0;
  while (power_of_two >> bits > 1) ++bits;
  return bits;
}

// What is known of the wanted word: it is `prefix`, but for its lowest bits.
template <class Word>
struct Cut {
  static constexpr u32 WORD_BITS = 8 * sizeof(Word);

  u32 unknown_bits = WORD_BITS;
  Word prefix = 0;
  u64 before = 0;    // The words below the prefix,
  u64 matching = 0;  // and those that have it.

  // The greatest word with the prefix.
  WW_DEVICE Word last() const { return prefix | unknown_mask(); }
  WW_DEVICE bool matches(Word word) const { return Word(word - prefix) <= unknown_mask(); }

  // Where the next digit starts.
  WW_DEVICE u32 shift() const { return unknown_bits - min(unknown_bits, bits_below(BINS)); }

 private:
  WW_DEVICE Word unknown_mask() const {
    return unknown_bits == 0 ? 0 : Word(~u64(0) >> (64 - unknown_bits));
  }
};

// Lives in shared memory. A step is `count` for every word, a block barrier, and `narrow`.
class RadixSelect {
 public:
  // Comes once, and a block barrier before the first step.
  WW_DEVICE void clear() {
    for (u32 bin = thread_index(); bin < BINS; bin += BLOCK_THREADS) bins_[bin] = 0;
  }

  template <class Word>
  WW_DEVICE void count(const Cut<Word>& cut, Word word) {
    if (!cut.matches(word)) return;
    atomic_add<Order::Relaxed, Scope::Block>(&bins_[Word(word - cut.prefix) >> cut.shift()], 1);
  }

  // Empties a bin, and gives its count.
  WW_DEVICE u32 take(u32 bin) {
    const u32 words = bins_[bin];
    bins_[bin] = 0;
    return words;
  }

  // Learns the next digit of the `nth` word, counted from 1.
  template <class Word>
  WW_DEVICE void narrow(Cut<Word>& cut, u64 nth) {
    narrow(cut, nth, [&](u32 bin) { return take(bin); });
  }

  // The same, from counts that `take_bin(bin)` gives.
  template <class Word, class TakeBin>
  WW_DEVICE void narrow(Cut<Word>& cut, u64 nth, TakeBin take_bin) {
    const u32 first_bin = thread_index() * BINS_PER_THREAD;
    u64 counts[BINS_PER_THREAD];
    u64 own = 0;
    WW_UNROLL
    for (u32 i = 0; i < BINS_PER_THREAD; ++i) own += counts[i] = take_bin(first_bin + i);

    u64 before = cut.before + scan_.of_threads(own, u64(0), Sum{}).before;
    WW_UNROLL
    for (u32 i = 0; i < BINS_PER_THREAD; ++i) {
      if (before < nth && nth <= before + counts[i]) found_ = {first_bin + i, before, counts[i]};
      before += counts[i];
    }
    block_barrier();
    cut = {cut.shift(), Word(cut.prefix | Word(found_.digit) << cut.shift()), found_.before,
           found_.matching};
  }

 private:
  struct Found {
    u32 digit;
    u64 before;
    u64 matching;
  };

  u32 bins_[BINS];
  BlockScan<u64> scan_;
  Found found_;
};

}  // namespace ww::topk
