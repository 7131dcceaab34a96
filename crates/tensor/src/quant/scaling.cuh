// How blocks are scaled. Each struct mirrors the arithmetic of the Rust `BlockFormat`.
//
// `amax` is always the bits of an f32 without a sign, so that NaN is the greatest.
#pragma once
#include "tensor/quant/element.cuh"

namespace ww {

enum class ScaleRule : u32 { Floor, Rceil, Ceil, Even };

// A plain cast.
struct Unscaled {
  WW_DEVICE f32 shrink(f32 value) const { return value; }

  template <class T>
  WW_DEVICE u32 shrink_pair(u32 magnitudes) const {
    return magnitudes;
  }
};

// The scale of an MX block.
class MxScale {
 public:
  static constexpr u32 BLOCK_LEN = 32;

  WW_DEVICE MxScale(u32 byte, f32 /*global*/) : byte_(byte) {}

  template <class Element>
  static WW_DEVICE u32 choose(u32 amax, ScaleRule rule, f32 /*global*/) {
    constexpr u32 DROPPED_BITS = F32_MANTISSA_BITS - Element::MANTISSA_BITS;
    constexpr u32 MANTISSA = (1 << F32_MANTISSA_BITS) - 1;
    constexpr u32 EMAX = (Element::MAX_CODE >> Element::MANTISSA_BITS) - Element::BIAS;
    // Each rule is the mantissa from which adding this carries into the exponent.
    const u32 carry = rule == ScaleRule::Rceil  ? ~(Element::MAX_CODE << DROPPED_BITS) & MANTISSA
                      : rule == ScaleRule::Ceil ? MANTISSA
                      : rule == ScaleRule::Even ? 1 << (DROPPED_BITS - 1)
                                                : 0;
    const u32 byte = max((amax + carry) >> F32_MANTISSA_BITS, EMAX) - EMAX;
    return amax < F32_INFINITY ? byte : E8M0::NAN_CODE;
  }

  WW_DEVICE bool can_shrink() const { return byte_ != E8M0::NAN_CODE; }

  WW_DEVICE f32 shrink(f32 value) const { return value * power_of_two(inverse_exponent()); }
  WW_DEVICE f32 grow(f32 element) const { return element * E8M0::decode(byte_); }

  // Exact, but for results so small that their code is zero anyway.
  template <class T>
  WW_DEVICE u32 shrink_pair(u32 magnitudes) const {
    const auto times = [](u32 pair, i32 exponent) {
      return fma_pair<T>(pair, HalfPairs<T>::power_of_two(exponent), 0);
    };
    if constexpr (IS_SAME<T, bf16>) {
      return times(magnitudes, inverse_exponent());
    } else {
      // The factor can pass the range of f16, but only for a block of zeros that of two.
      const i32 exponent = min(inverse_exponent(), 2 * HalfPairs<T>::BIAS);
      return times(times(magnitudes, exponent >> 1), exponent - (exponent >> 1));
    }
  }

 private:
  // `choose` gives no number above byte 253, so this is the exponent of a normal f32.
  WW_DEVICE i32 inverse_exponent() const { return i32(F32_BIAS) - i32(byte_); }

  u32 byte_;
};

// The scale of an NVFP4 block.
class NvScale {
 public:
  static constexpr u32 BLOCK_LEN = 16;

  WW_DEVICE NvScale(u32 byte, f32 global) : scale_(Float8::decode(byte)), global_(global) {}

  static WW_DEVICE f32 global_scale(u32 finite_amax) {
    return max(bit_cast<f32>(finite_amax) / (FLOAT4_MAX * FLOAT8_MAX), 0x1p-126f);
  }

  template <class Element>
  static WW_DEVICE u32 choose(u32 amax, ScaleRule, f32 global) {
    const u32 byte = Float8::round(bit_cast<f32>(amax) / (FLOAT4_MAX * global));
    return amax < F32_INFINITY ? byte : Float8::NAN_CODE;
  }

  WW_DEVICE bool can_shrink() const { return scale_ * global_ > 0.0f; }

  // The quotient by `scale * global`, with one division for the whole block. A product with the
  // reciprocal would round some ties the other way, so its exact remainder corrects it.
  WW_DEVICE f32 shrink(f32 value) const {
    // Under a tiny divisor the remainder would underflow.
    const f32 boost = scale_ * global_ < 0x1p-64f ? 0x1p64f : 1.0f;
    const f32 dividend = value * boost, divisor = scale_ * global_ * boost;
    const f32 reciprocal = 1.0f / divisor, estimate = dividend * reciprocal;
    return fma(fma(-estimate, divisor, dividend), reciprocal, estimate);
  }

  WW_DEVICE f32 grow(f32 element) const { return element * scale_ * global_; }

 private:
  static constexpr f32 FLOAT4_MAX = 6;
  static constexpr f32 FLOAT8_MAX = 448;

  f32 scale_;
  f32 global_;
};

}  // namespace ww
