//! The ends of a histogram's range, without rounding.

use std::cmp::Ordering;
use std::fmt;

/// An end of the range of [`Bins::even`](crate::Bins::even). It is made from any integer, `f32` or
/// `f64`, and keeps the exact value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level(pub(super) Value);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Integer(i128),
    Float(f64),
}

macro_rules! levels {
    ($kind:ident: $($number:ty),*) => {$(
        impl From<$number> for Level {
            fn from(number: $number) -> Self {
                Self(Value::$kind(number.into()))
            }
        }
    )*};
}

levels!(Integer: u8, u16, u32, u64, i8, i16, i32, i64, i128);
levels!(Float: f32, f64);

impl From<usize> for Level {
    fn from(number: usize) -> Self {
        (number as u64).into()
    }
}

/// `significand * 2^exponent`, with a sign, as in `exact.cuh`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Dyadic {
    pub(super) significand: u64,
    pub(super) exponent: i32,
    pub(super) is_negative: bool,
}

impl Value {
    /// `None` for a float that is not finite, or an integer beyond 2^64.
    pub(super) fn exactly(self) -> Option<Dyadic> {
        match self {
            Self::Integer(number) => {
                let exponent = i32::from(number.unsigned_abs() == 1 << 64);
                let significand = u64::try_from(number.unsigned_abs() >> exponent).ok()?;
                Some(Dyadic { significand, exponent, is_negative: number < 0 })
            }
            Self::Float(number) => number.is_finite().then(|| {
                let (significand, exponent, sign) = num_traits::Float::integer_decode(number);
                Dyadic { significand, exponent: exponent.into(), is_negative: sign < 0 }
            }),
        }
    }

    pub(super) fn roughly(self) -> f64 {
        match self {
            Self::Integer(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    /// How the two compare as real numbers. Both must have an exact form.
    #[expect(
        clippy::cast_possible_truncation,
        reason = "a float that ties with an integer is whole"
    )]
    pub(super) fn compare(self, other: Self) -> Option<Ordering> {
        // Rounding keeps the order, so only a tie needs a closer look.
        let whole = |value| match value {
            Self::Integer(number) => number,
            Self::Float(number) => number as i128,
        };
        let rough = self.roughly().partial_cmp(&other.roughly())?;
        Some(rough.then_with(|| whole(self).cmp(&whole(other))))
    }

    /// The difference. It is rounded once, after an integer beside a float has been rounded. Both
    /// must have an exact form.
    pub(super) fn distance_to(self, other: Self) -> f64 {
        match (self, other) {
            (Self::Integer(from), Self::Integer(to)) => (to - from) as f64,
            _ => other.roughly() - self.roughly(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => write!(formatter, "{number}"),
            Self::Float(number) => write!(formatter, "{number:?}"),
        }
    }
}
