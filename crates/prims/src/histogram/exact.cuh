// Comparing a sample with the edge of a bin, without any rounding.
#pragma once

namespace ww {

// `significand * 2^exponent`, with a sign. It holds every integer and float.
struct Dyadic {
  u64 significand;
  i32 exponent;
  bool is_negative;

  // An infinity becomes 2^1024 and a NaN a little more, which keeps them beyond all numbers.
  template <class T>
  static WW_DEVICE Dyadic of(T value) {
    if constexpr (IS_FLOAT<T>) {
      constexpr u64 IMPLIED_ONE = u64(1) << 52;
      constexpr i32 BIAS = 1023 + 52;
      const u64 bits = bit_cast<u64>(f64(widen(value)));
      const i32 field = i32(bits >> 52 & 0x7FF);
      const u64 significand = bits % IMPLIED_ONE + (field == 0 ? 0 : IMPLIED_ONE);
      return {significand, max(field, 1) - BIAS, bits >> 63 != 0};
    } else {
      const bool is_negative = value != 0 && !(value > 0);
      return {is_negative ? 0 - u64(value) : u64(value), 0, is_negative};
    }
  }

  WW_DEVICE Dyadic operator-() const { return {significand, exponent, !is_negative}; }
};

// A 128-bit integer in two's complement, times 2^exponent.
class Term {
 public:
  // A product has fewer bits than this, as `weight` is below 2^31.
  static constexpr u32 PRODUCT_BITS = 96;

  WW_DEVICE Term(Dyadic value, u32 weight) : exponent_(value.exponent) {
    const u64 low_product = u64(u32(value.significand)) * weight;
    low_ = value.significand * weight;
    high_ = ((value.significand >> 32) * weight + (low_product >> 32)) >> 32;
    if (value.is_negative) negate();
  }

  // -1, 0 or 1: the sign of `a + b + c`.
  static WW_DEVICE i32 sign_of_sum(Term a, Term b, Term c) {
    order(a, b);
    order(b, c);
    order(a, b);
    if (a.absorb(b)) a.absorb(c);
    return i64(a.high_) < 0 ? -1 : (a.high_ | a.low_) != 0;
  }

 private:
  static WW_DEVICE void order(Term& coarser, Term& finer) {
    if (coarser.exponent_ >= finer.exponent_) return;
    const Term moved = coarser;
    coarser = finer;
    finer = moved;
  }

  WW_DEVICE void negate() {
    high_ = ~high_ + (low_ == 0);
    low_ = 0 - low_;
  }

  WW_DEVICE u32 magnitude_bits() const {
    Term magnitude = *this;
    if (i64(high_) < 0) magnitude.negate();
    return magnitude.high_ != 0 ? 128 - leading_zeros(magnitude.high_)
                                : 64 - leading_zeros(magnitude.low_);
  }

  // Adds a product whose exponent is not greater. Gives up, with false, if this is so much larger
  // that two such products could not change its sign.
  WW_DEVICE bool absorb(Term finer) {
    const u32 bits = magnitude_bits();
    const u32 gap = bits == 0 ? 0 : u32(exponent_ - finer.exponent_);
    if (bits + gap > PRODUCT_BITS + 1) return false;
    if (gap >= 64) {
      high_ = low_ << (gap - 64);
      low_ = 0;
    } else if (gap > 0) {
      high_ = high_ << gap | low_ >> (64 - gap);
      low_ <<= gap;
    }
    low_ += finer.low_;
    high_ += finer.high_ + (low_ < finer.low_);
    exponent_ = finer.exponent_;
    return true;
  }

  u64 low_;
  u64 high_;
  i32 exponent_;
};

// The point `step` of `steps` equal steps along the way from `from` to `to`.
struct Edge {
  Dyadic from;
  Dyadic to;
  u32 step;
  u32 steps;
  bool is_closed;  // A sample on it belongs to the bin before it.

  WW_DEVICE bool is_passed_by(Dyadic sample) const {
    const i32 sign =
        Term::sign_of_sum(Term(sample, steps), Term(-from, steps - step), Term(-to, step));
    return is_closed ? sign > 0 : sign >= 0;
  }
};

}  // namespace ww
