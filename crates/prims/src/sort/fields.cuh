// The order of keys that are made of fields. The fields' ordinals, side by side, are one long
// number.
#pragma once
#include "prims/order.cuh"

namespace ww {

constexpr u32 WORD_BITS = 64;

// The INDEX-th FieldBits of a key, in the `KeyOrder` Less. Its ordinal starts at bit POSITION of
// the long number.
template <class Less, u32 INDEX, u32 POSITION, u64 FLIP, u64 INFINITY_BITS>
struct Field {
  using FieldBits = typename Less::Key;
  static constexpr u32 END = POSITION + 8 * sizeof(FieldBits);

  // Its part of the word of the long number that starts at bit `start`.
  template <class Key>
  static WW_DEVICE u64 part_of_word(const Key& key, u32 start) {
    if (END <= start || POSITION >= start + WORD_BITS) return 0;
    const FieldBits bits = bit_cast<Vector<FieldBits, sizeof(Key) / sizeof(FieldBits)>>(key)[INDEX];
    const u64 ordinal = Less(FLIP, INFINITY_BITS).ordinal(bits);
    return POSITION >= start ? ordinal << (POSITION - start) : ordinal >> (start - POSITION);
  }
};

// Compares the bits `low..high` of a long number of WORDS words.
template <u32 WORDS, class... Fields>
struct FieldOrder {
  u32 low;
  u32 high;

  template <class Key>
  static WW_DEVICE u64 word(const Key& key, u32 index) {
    return (Fields::part_of_word(key, index * WORD_BITS) | ...);
  }

  template <class Key>
  WW_DEVICE bool operator()(const Key& left, const Key& right) const {
    bool is_less = false;
    WW_UNROLL
    for (u32 index = 0; index < WORDS; ++index) {
      const u64 mask = mask_below(high, index) & ~mask_below(low, index);
      const u64 of_left = word(left, index) & mask;
      const u64 of_right = word(right, index) & mask;
      if (of_left != of_right) is_less = of_left < of_right;
    }
    return is_less;
  }

 private:
  // The bits of a word that lie below `bit` of the long number.
  static WW_DEVICE u64 mask_below(u32 bit, u32 index) {
    const u32 count = max(bit, index * WORD_BITS) - index * WORD_BITS;
    return count >= WORD_BITS ? ~u64(0) : (u64(1) << count) - 1;
  }
};

}  // namespace ww
