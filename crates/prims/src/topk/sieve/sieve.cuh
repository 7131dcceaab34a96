// Top-k of one long row, with every step spread over the whole device.
//
// `draw.cu` picks splitters, each the best of some random keys. One that is all but sure to lie
// beyond the results is the bound, and `sift.cu` lists the keys that beat it. `rank.cu` then sorts
// the candidates between each two splitters in a block of their own. Keys count with their
// positions, so ties are no harder than other data. If the list has too few or too many, those
// blocks read all the keys instead.
#pragma once
#include "prims/topk/entries.cuh"
#include "prims/topk/problem.cuh"

namespace ww::topk {

// SplitMix64.
WW_DEVICE u64 random_bits(u64 seed, u32 sequence, u32 index) {
  u64 bits = seed + (u64(sequence) << 32 | index) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// A Rust `Sieve`. There are at most 2^31 keys.
template <class Less>
struct Sieve {
  using Key = typename Less::Key;
  using Entry = topk::Entry<Key>;

  Problem<Less> problem;
  u64 seed;
  u32 keys_per_draw;  // A splitter is the best of one key in this many.
  u32 splitter_count;
  u32 slack;          // How many more splitters beat the bound than are expected among the results.
  Span<u64> scratch;  // Entries: the bound, the count of the candidates, splitters and candidates.

  WW_DEVICE u32 len() const { return u32(problem.keys.size()); }
  WW_DEVICE u32 draws() const { return max(len() / keys_per_draw, 1); }
  WW_DEVICE Entry entry_at(u32 position) const {
    return {position, problem.order().ordinal(problem.keys[position])};
  }

  WW_DEVICE Entry& bound() const { return entries()[0]; }
  WW_DEVICE u32& candidate_count() const { return entries()[1].position; }
  WW_DEVICE Span<Entry> splitters() const { return {&entries()[HEADER], splitter_count}; }
  WW_DEVICE Span<Entry> candidates() const {
    const u32 first = HEADER + splitter_count;
    return {entries().data + first, entries().capacity - first};
  }

 private:
  static constexpr u32 HEADER = 2;  // As in `mod.rs`.

  WW_DEVICE Span<Entry> entries() const {
    return {reinterpret_cast<Entry*>(scratch.data), scratch.capacity * sizeof(u64) / sizeof(Entry)};
  }
};

}  // namespace ww::topk
