// Bits, integers and floats.
#pragma once
#include "core/backend.cuh"

namespace ww {

using backend::fma;
using backend::leading_zeros;
using backend::popcount;

template <class To, class From>
WW_DEVICE To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

// The T whose bits are the low bits of `bits`. Operands of any type reach kernels this way.
template <class T>
WW_DEVICE T from_bits(u64 bits) {
  return bit_cast<T>(Bits<T>(bits));
}

template <class T>
WW_DEVICE constexpr T min(T a, Exactly<T> b) {
  return b < a ? b : a;
}

template <class T>
WW_DEVICE constexpr T max(T a, Exactly<T> b) {
  return a < b ? b : a;
}

template <class T>
WW_DEVICE constexpr T div_ceil(T dividend, Exactly<T> divisor) {
  return (dividend + divisor - 1) / divisor;
}

template <class T>
constexpr bool IS_HALF = IS_SAME<T, f16> || IS_SAME<T, bf16>;
template <class T>
constexpr bool IS_FLOAT = IS_HALF<T> || IS_SAME<T, f32> || IS_SAME<T, f64>;

// The type in which to compute with a T.
template <class T>
using Wide = Choose<IS_HALF<T>, f32, T>;

template <class T>
WW_DEVICE Wide<T> widen(T value) {
  if constexpr (IS_SAME<T, f16>) {
    return backend::f16_to_f32(value.bits);
  } else if constexpr (IS_SAME<T, bf16>) {
    return bit_cast<f32>(u32(value.bits) << 16);
  } else {
    return value;
  }
}

template <class T>
WW_DEVICE bool is_nan(T value) {
  if constexpr (IS_FLOAT<T>) {
    return widen(value) != widen(value);
  } else {
    return false;
  }
}

// Rounds to nearest, ties to even.
template <class T>
WW_DEVICE T narrow(Wide<T> value) {
  if constexpr (IS_SAME<T, f16>) {
    return f16{backend::f32_to_f16(value)};
  } else if constexpr (IS_SAME<T, bf16>) {
    constexpr u32 QUIET = 1u << 22;
    const u32 bits = bit_cast<u32>(value);
    const u32 rounded = bits + 0x7FFF + (bits >> 16 & 1);
    return bf16{u16((is_nan(value) ? bits | QUIET : rounded) >> 16)};
  } else {
    return value;
  }
}

}  // namespace ww
