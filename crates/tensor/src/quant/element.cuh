// The small floats, one at a time. Each function mirrors the Rust scalar type of the same name.
#pragma once

namespace ww {

constexpr u32 F32_SIGN = 1u << 31;
constexpr u32 F32_INFINITY = 0xFFu << F32_MANTISSA_BITS;
constexpr u32 F32_QUIET = 1u << (F32_MANTISSA_BITS - 1);

WW_DEVICE f32 power_of_two(i32 exponent) {
  return bit_cast<f32>(u32(exponent + i32(F32_BIAS)) << F32_MANTISSA_BITS);
}

// Constants for pairs of T, which is f16 or bf16.
template <class T>
struct HalfPairs {
  static constexpr u32 MANTISSA_BITS = IS_SAME<T, f16> ? 10 : 7;
  static constexpr i32 BIAS = IS_SAME<T, f16> ? 15 : 127;

  static WW_DEVICE constexpr u32 both(u32 bits) { return make_pair(bits, bits); }
  static WW_DEVICE constexpr u32 power_of_two(i32 exponent) {
    return both(u32(exponent + BIAS) << MANTISSA_BITS);
  }
};

// Which codes are not ordinary numbers.
enum class Specials {
  None,
  Nan,   // The greatest magnitude is NaN.
  Ieee,  // The greatest exponent holds the infinities and NaNs.
  Fnuz,  // The code of -0 is NaN.
};

template <u32 EXPONENT, u32 MANTISSA, u32 EXPONENT_BIAS, Specials SPECIAL_CODES>
struct SmallFloat {
  static constexpr u32 EXPONENT_BITS = EXPONENT;
  static constexpr u32 MANTISSA_BITS = MANTISSA;
  static constexpr u32 BIAS = EXPONENT_BIAS;
  static constexpr Specials SPECIALS = SPECIAL_CODES;
  static constexpr u32 BITS = 1 + EXPONENT + MANTISSA;
  static constexpr u32 SIGN = 1 << (BITS - 1);
  static constexpr u32 MAX_CODE = SPECIALS == Specials::Nan    ? SIGN - 2
                                  : SPECIALS == Specials::Ieee ? SIGN - 1 - (1 << MANTISSA)
                                                               : SIGN - 1;
  static constexpr u32 NAN_CODE = SPECIALS == Specials::None   ? 0
                                  : SPECIALS == Specials::Fnuz ? SIGN
                                                               : SIGN - 1;

  static WW_DEVICE u32 round(f32 magnitude) {
    return round_magnitude<MANTISSA, BIAS, MAX_CODE>(magnitude);
  }

  static WW_DEVICE u32 encode(f32 value) {
    const u32 magnitude = bit_cast<u32>(value) & ~F32_SIGN;
    if (magnitude > F32_INFINITY) return NAN_CODE;
    const bool stays_infinite = SPECIALS == Specials::Ieee && magnitude == F32_INFINITY;
    const u32 code = stays_infinite ? MAX_CODE + 1 : round(bit_cast<f32>(magnitude));
    if (SPECIALS == Specials::Fnuz && code == 0) return 0;
    return code | bit_cast<u32>(value) >> 31 << (BITS - 1);
  }

  // Bits above the code are ignored.
  static WW_DEVICE f32 decode(u32 code) {
    constexpr u32 DROPPED_BITS = F32_MANTISSA_BITS - MANTISSA;
    constexpr u32 MAGNITUDE = (SIGN - 1) << DROPPED_BITS;
    // Moved to the fields of an f32, a code is its value but for the bias, subnormals included.
    const u32 fields = u32(i32(code << (32 - BITS)) >> (8 - EXPONENT)) & (F32_SIGN | MAGNITUDE);
    if constexpr (SPECIALS == Specials::Ieee) {
      return widen(f16{u16(code << 8)});
    } else {
      const f32 value = bit_cast<f32>(fields) * power_of_two(F32_BIAS - BIAS);
      const bool is_nan = (SPECIALS == Specials::Nan && (~fields & MAGNITUDE) == 0) ||
                          (SPECIALS == Specials::Fnuz && fields == F32_SIGN);
      return is_nan ? bit_cast<f32>(F32_INFINITY | F32_QUIET) : value;
    }
  }
};

using Float4 = SmallFloat<2, 1, 1, Specials::None>;
using Float6 = SmallFloat<2, 3, 1, Specials::None>;
using BFloat6 = SmallFloat<3, 2, 3, Specials::None>;
using Float8 = SmallFloat<4, 3, 7, Specials::Nan>;
using BFloat8 = SmallFloat<5, 2, 15, Specials::Ieee>;
using Float8Fnuz = SmallFloat<4, 3, 8, Specials::Fnuz>;
using BFloat8Fnuz = SmallFloat<5, 2, 16, Specials::Fnuz>;

// The exponent field of an f32, but that code 0 is 2^-127.
struct E8M0 {
  static constexpr u32 BITS = 8;
  static constexpr u32 NAN_CODE = 0xFF;

  static WW_DEVICE u32 encode(f32 value) {
    if (!(value >= 0.0f)) return NAN_CODE;
    if (value < 0x1.8p-127f) return 0;
    return min((bit_cast<u32>(value) + F32_QUIET) >> F32_MANTISSA_BITS, NAN_CODE - 1);
  }

  // Bits above the code are ignored.
  static WW_DEVICE f32 decode(u32 code) {
    const u32 exponent = code << F32_MANTISSA_BITS & F32_INFINITY;
    // The same mantissa bit turns zero into 2^-127 and infinity into NaN.
    const bool is_extreme = exponent == 0 || exponent == F32_INFINITY;
    return bit_cast<f32>(is_extreme ? exponent | F32_QUIET : exponent);
  }
};

}  // namespace ww
