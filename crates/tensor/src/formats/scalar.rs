//! The scalar types.

use std::cmp::Ordering;
use std::num::FpCategory;

use bytemuck::{Pod, Zeroable};
use gpu_core::{DType, Element};
use half::{bf16, f16};

use super::arithmetic::{arithmetic, signed_arithmetic};
use super::encoding::{Encoding, Specials, power_of_two};
use super::traits::{casts, value_traits};

/// Defines a type and what all of them have. Columns: exponent bits, mantissa bits, bias, specials.
macro_rules! scalars {
    ($($(#[$doc:meta])* $Name:ident:
        $exponent_bits:literal, $mantissa_bits:literal, $bias:literal, $specials:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $Name(u8);

        impl $Name {
            pub(crate) const ENCODING: Encoding = Encoding {
                exponent_bits: $exponent_bits,
                mantissa_bits: $mantissa_bits,
                bias: $bias,
                specials: Specials::$specials,
            };

            /// The type as descriptors name it.
            pub const DTYPE: DType = DType::$Name;
            /// The significant binary digits, the implicit one included.
            pub const MANTISSA_DIGITS: u32 = $mantissa_bits + 1;
            /// One.
            pub const ONE: Self = Self::from_f64(1.0);
            /// The greatest finite value.
            pub const MAX: Self = Self(Self::ENCODING.max_code());
            /// The least positive normal value.
            pub const MIN_POSITIVE: Self =
                Self::from_f64(power_of_two(Self::ENCODING.min_exponent()));
            /// The distance from one to the next greater value.
            pub const EPSILON: Self = Self::from_f64(power_of_two(-$mantissa_bits));

            /// The value with this code. Bits above the type's width are ignored.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits & Self::ENCODING.mask())
            }

            /// Its code, in the low bits.
            pub const fn to_bits(self) -> u8 {
                self.0 & Self::ENCODING.mask()
            }

            /// The nearest value, with ties to even.
            ///
            /// What lies beyond the range saturates, except that an infinity stays one where the
            /// type has it. Every NaN becomes the type's `NAN`, or zero where it has none.
            pub const fn from_f64(value: f64) -> Self {
                Self(Self::ENCODING.encode(value))
            }

            /// As [`from_f64`](Self::from_f64), but `None` unless `value` is finite and rounds to
            /// a value in the range.
            pub const fn checked_from_f64(value: f64) -> Option<Self> {
                match Self::ENCODING.checked_encode(value) {
                    Some(code) => Some(Self(code)),
                    None => None,
                }
            }

            /// As [`from_f64`](Self::from_f64).
            pub const fn from_f32(value: f32) -> Self {
                Self::from_f64(value as f64)
            }

            /// As [`from_f64`](Self::from_f64).
            pub const fn from_f16(value: f16) -> Self {
                Self::from_f64(value.to_f64_const())
            }

            /// As [`from_f64`](Self::from_f64).
            pub const fn from_bf16(value: bf16) -> Self {
                Self::from_f64(value.to_f64_const())
            }

            /// The same value, exactly.
            pub const fn to_f64(self) -> f64 {
                Self::ENCODING.decode(self.0)
            }

            /// The same value, exactly.
            #[expect(clippy::cast_possible_truncation, reason = "every value is an f32")]
            pub const fn to_f32(self) -> f32 {
                if self.is_nan() { f32::NAN } else { self.to_f64() as f32 }
            }

            /// The same value, exactly.
            pub const fn to_bf16(self) -> bf16 {
                bf16::from_f32_const(self.to_f32())
            }

            /// The same value, exactly, but for an [`E8M0`] outside the range of `f16`, which
            /// becomes zero or infinity.
            pub const fn to_f16(self) -> f16 {
                f16::from_f32_const(self.to_f32())
            }

            /// Whether it is NaN.
            pub const fn is_nan(self) -> bool {
                self.to_f64().is_nan()
            }

            /// Whether it is an infinity.
            pub const fn is_infinite(self) -> bool {
                self.to_f64().is_infinite()
            }

            /// Whether it is neither NaN nor an infinity.
            pub const fn is_finite(self) -> bool {
                self.to_f64().is_finite()
            }

            /// Whether it is finite, and neither zero nor subnormal.
            pub const fn is_normal(self) -> bool {
                matches!(self.classify(), FpCategory::Normal)
            }

            /// Its category.
            pub const fn classify(self) -> FpCategory {
                match self.to_f64().classify() {
                    FpCategory::Normal if self.to_f64().abs() < Self::MIN_POSITIVE.to_f64() => {
                        FpCategory::Subnormal
                    }
                    category => category,
                }
            }

            /// The greater of two values, or the one that is not NaN.
            pub const fn max(self, other: Self) -> Self {
                if self.is_nan() || other.to_f64() > self.to_f64() { other } else { self }
            }

            /// The lesser of two values, or the one that is not NaN.
            pub const fn min(self, other: Self) -> Self {
                if self.is_nan() || other.to_f64() < self.to_f64() { other } else { self }
            }

            /// A total order in which -0 comes before +0, and all NaNs tie and come last.
            pub fn total_cmp(&self, other: &Self) -> Ordering {
                match (self.is_nan(), other.is_nan()) {
                    (false, false) => self.to_f64().total_cmp(&other.to_f64()),
                    (one, other) => one.cmp(&other),
                }
            }
        }

        const _: () = assert!($Name::ENCODING.mask().count_ones() == DType::$Name.bits());

        value_traits!($Name);
        casts!($Name);
        arithmetic!($Name);
    )*};
}

scalars! {
    /// E2M1: 0, 0.5, 1, 1.5, 2, 3, 4 and 6, with a sign. A scalar takes a byte; tensors pack it.
    Float4: 2, 1, 1, None;
    /// E2M3: from 0.125 to 7.5, with no NaN or infinity. A scalar takes a byte; tensors pack it.
    Float6: 2, 3, 1, None;
    /// E3M2: from 0.0625 to 28, with no NaN or infinity. A scalar takes a byte; tensors pack it.
    BFloat6: 3, 2, 3, None;
    /// OCP E4M3: from 2^-9 to 448, with two NaNs and no infinity.
    Float8: 4, 3, 7, Nan;
    /// OCP E5M2: from 2^-16 to 57344, with infinities and NaNs. It is the upper half of an `f16`.
    BFloat8: 5, 2, 15, Ieee;
    /// E4M3 as on AMD's gfx94x: from 2^-10 to 240, with one NaN in place of -0.
    Float8Fnuz: 4, 3, 8, Fnuz;
    /// E5M2 as on AMD's gfx94x: from 2^-17 to 57344, with one NaN in place of -0.
    BFloat8Fnuz: 5, 2, 16, Fnuz;
    /// The scale of an MX block: a power of two from 2^-127 to 2^127, or NaN.
    ///
    /// Ties round up. Zero converts to 2^-127, the default, and a negative number to NaN.
    E8M0: 8, 0, 127, Scale;
}

/// Adds what needs a sign or a zero.
macro_rules! signed {
    ($($Name:ident),*) => {$(
        impl $Name {
            /// Positive zero.
            pub const ZERO: Self = Self(0);
            /// Minus one.
            pub const NEG_ONE: Self = Self::from_f64(-1.0);
            /// The least finite value, which is `-MAX`.
            pub const MIN: Self = Self::from_f64(-Self::MAX.to_f64());
            /// The least positive value.
            pub const MIN_POSITIVE_SUBNORMAL: Self = Self(1);

            /// Whether its sign bit is set.
            pub const fn is_sign_negative(self) -> bool {
                self.0 & Self::ENCODING.sign_bit() != 0
            }

            /// Whether its sign bit is clear.
            pub const fn is_sign_positive(self) -> bool {
                !self.is_sign_negative()
            }

            /// Its magnitude.
            pub const fn abs(self) -> Self {
                Self::from_f64(self.to_f64().abs())
            }

            /// One with its sign, or NaN.
            pub const fn signum(self) -> Self {
                Self::from_f64(self.to_f64().signum())
            }

            /// Its magnitude with the sign of `sign`.
            pub const fn copysign(self, sign: Self) -> Self {
                let magnitude = self.to_f64().abs();
                Self::from_f64(if sign.is_sign_negative() { -magnitude } else { magnitude })
            }
        }

        impl From<$Name> for f16 {
            fn from(value: $Name) -> Self {
                value.to_f16()
            }
        }

        signed_arithmetic!($Name);
    )*};
}

signed!(Float4, Float6, BFloat6, Float8, BFloat8, Float8Fnuz, BFloat8Fnuz);

/// Adds what the types that fill a byte have.
macro_rules! whole_bytes {
    ($($Name:ident),*) => {$(
        impl $Name {
            /// The NaN that conversions give.
            pub const NAN: Self = Self::from_f64(f64::NAN);
        }

        const _: () = assert!(DType::$Name.bits() == u8::BITS);

        // SAFETY: the type is a transparent `u8`, and its data type has 8 bits, as asserted above.
        unsafe impl Element for $Name {
            const DTYPE: DType = DType::$Name;
        }
    )*};
}

whole_bytes!(Float8, BFloat8, Float8Fnuz, BFloat8Fnuz, E8M0);

impl BFloat8 {
    /// Positive infinity.
    pub const INFINITY: Self = Self::from_f64(f64::INFINITY);
    /// Negative infinity.
    pub const NEG_INFINITY: Self = Self::from_f64(f64::NEG_INFINITY);
}

impl E8M0 {
    /// The least value, 2^-127.
    pub const MIN: Self = Self(0);
}
