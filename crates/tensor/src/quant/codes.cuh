// The codes of one lane's group, and how they are made from its values.
#pragma once
#include "tensor/quant/group.cuh"

namespace ww {

// LEN codes as a little-endian bit stream.
template <u32 BITS, u32 LEN>
struct Codes {
  static constexpr u32 BYTES = BITS * LEN / 8;
  static constexpr u32 WORDS = BYTES / sizeof(u32);
  static_assert(BITS * LEN % 32 == 0, "a group's codes must fill whole words");

  u32 words[WORDS];

  // Sets codes from number `first` on, which must still be zero. `codes` holds COUNT of them.
  template <u32 COUNT>
  WW_DEVICE void insert(u32 first, u32 codes) {
    const u32 word = first * BITS / 32, shift = first * BITS % 32;
    words[word] += codes << shift;
    if (shift + COUNT * BITS > 32) words[word + 1] += codes >> (32 - shift);
  }
};

// Turns a pair of magnitude codes and a pair with their signs into two neighbouring codes.
template <u32 BITS>
WW_DEVICE u32 join_pair(u32 magnitudes, u32 signs) {
  // Each product moves both halves to the top of the word. Their other copies fall off either end.
  constexpr u32 CLOSE_UP = (1 << (16 - BITS)) + 1;
  return (magnitudes * (CLOSE_UP << (16 - BITS)) + (signs & PAIR_SIGNS) * CLOSE_UP) >>
         (32 - 2 * BITS);
}

// The codes of a pair of magnitudes of f16 or bf16, for an element of 4 or 6 bits.
//
// A code grows with the value along one line for each exponent, each half as steep as the last, and
// then stays at the greatest. So it is the least of them all.
template <class Element, class T>
WW_DEVICE u32 round_pair(u32 magnitudes) {
  using Pairs = HalfPairs<T>;
  constexpr u32 MANTISSA_BITS = Element::MANTISSA_BITS;
  // From here on the bits of a T count whole numbers, so adding it rounds.
  constexpr u32 WHOLE = Pairs::power_of_two(Pairs::MANTISSA_BITS);
  u32 least = WHOLE + Pairs::both(Element::MAX_CODE);
  WW_UNROLL
  for (u32 line = 0; line < Element::MAX_CODE >> MANTISSA_BITS; ++line) {
    const u32 slope = Pairs::power_of_two(i32(MANTISSA_BITS + Element::BIAS - 1) - i32(line));
    const u32 intercept = WHOLE + Pairs::both(line << MANTISSA_BITS);
    least = min_pair<T>(least, fma_pair<T>(magnitudes, slope, intercept));
  }
  return least - WHOLE;
}

// The codes of values `2 * index` and `2 * index + 1`, which are finite, under `scale`.
template <class Element, class T, u32 LEN, class Scale>
WW_DEVICE u32 encode_finite_pair(const Group<T, LEN>& values, u32 index, Scale scale) {
  const Group<T, LEN> magnitudes = values.magnitudes();
  if constexpr (IS_SAME<Element, Float8> || IS_SAME<Element, BFloat8>) {
    return narrow_to_float8<Element::EXPONENT_BITS>(scale.shrink(values[2 * index]),
                                                    scale.shrink(values[2 * index + 1]));
  } else if constexpr (WW_HAS_PAIRED_HALVES && IS_HALF<T> && Element::BITS < 8 &&
                       !IS_SAME<Scale, NvScale>) {
    const u32 shrunk = scale.template shrink_pair<T>(magnitudes.pair(index));
    return join_pair<Element::BITS>(round_pair<Element, T>(shrunk), values.pair(index));
  } else {
    const auto round = [&](u32 i) { return Element::round(scale.shrink(magnitudes[i])); };
    const u32 codes = make_pair(round(2 * index), round(2 * index + 1));
    // Adding 0x7FFF carries into the sign's place unless the code is zero.
    const u32 signed_codes = Element::SPECIALS == Specials::Fnuz ? codes + ~PAIR_SIGNS : PAIR_SIGNS;
    return join_pair<Element::BITS>(codes, values.pair(index) & signed_codes);
  }
}

template <class Element, class T, u32 LEN, class Scale>
WW_DEVICE Codes<Element::BITS, LEN> encode_finite(const Group<T, LEN>& values, Scale scale) {
  Codes<Element::BITS, LEN> codes{};
  WW_UNROLL
  for (u32 index = 0; index < LEN / 2; ++index) {
    codes.template insert<2>(2 * index, encode_finite_pair<Element>(values, index, scale));
  }
  return codes;
}

// A plain cast, of any values.
template <class Element, class T, u32 LEN>
WW_DEVICE Codes<Element::BITS, LEN> encode_any(const Group<T, LEN>& values) {
  if constexpr (!IS_SAME<Element, E8M0>) {
    if (values.amax() < F32_INFINITY) return encode_finite<Element>(values, Unscaled{});
  }
  Codes<Element::BITS, LEN> codes{};
  WW_UNROLL
  for (u32 i = 0; i < LEN; ++i) codes.template insert<1>(i, Element::encode(values[i]));
  return codes;
}

}  // namespace ww
