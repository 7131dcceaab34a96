//! The small floats as lists of values, rounded to by search. It shares nothing with the library.

use tensor::DType;

pub(crate) struct Table {
    /// The finite magnitudes, in the order of their codes.
    pub(crate) magnitudes: Vec<f64>,
    /// The sign bit, or 0.
    pub(crate) sign: u8,
    dtype: DType,
}

impl Table {
    pub(crate) fn of(dtype: DType) -> Self {
        // The least positive value, the values from one power of two to the next, the greatest.
        let (least, per_binade, max, sign) = match dtype {
            DType::Float4 => (0.5, 2, 6.0, 0x08),
            DType::Float6 => (0.125, 8, 7.5, 0x20),
            DType::BFloat6 => (0.0625, 4, 28.0, 0x20),
            DType::Float8 => (1.0 / 512.0, 8, 448.0, 0x80),
            DType::BFloat8 => (1.0 / 65536.0, 4, 57344.0, 0x80),
            DType::Float8Fnuz => (1.0 / 1024.0, 8, 240.0, 0x80),
            DType::BFloat8Fnuz => (1.0 / 131072.0, 4, 57344.0, 0x80),
            DType::E8M0 => (1.0 / (1u128 << 127) as f64, 1, (1u128 << 127) as f64, 0),
            _ => panic!("{dtype} is no small float"),
        };
        let (mut value, mut step) = (if sign == 0 { least } else { 0.0 }, least);
        let mut magnitudes = Vec::new();
        while value <= max {
            magnitudes.push(value);
            value += step;
            if value == step * f64::from(2 * per_binade) {
                step *= 2.0;
            }
        }
        Self { magnitudes, sign, dtype }
    }

    pub(crate) fn max(&self) -> f64 {
        *self.magnitudes.last().unwrap()
    }

    pub(crate) fn codes(&self) -> impl Iterator<Item = u8> + use<> {
        0..=u8::MAX >> (8 - self.dtype.bits())
    }

    fn is_fnuz(&self) -> bool {
        matches!(self.dtype, DType::Float8Fnuz | DType::BFloat8Fnuz)
    }

    pub(crate) fn decode(&self, code: u8) -> f64 {
        let magnitude = match self.magnitudes.get(usize::from(code & !self.sign)) {
            _ if self.is_fnuz() && code == 0x80 => f64::NAN,
            Some(&magnitude) => magnitude,
            None if self.dtype == DType::BFloat8 && code & 0x7F == 0x7C => f64::INFINITY,
            None => f64::NAN,
        };
        if code & self.sign == 0 { magnitude } else { -magnitude }
    }

    pub(crate) fn encode(&self, value: f64) -> u8 {
        if value.is_nan() || (self.sign == 0 && value < 0.0) {
            return match self.dtype {
                DType::Float8 | DType::BFloat8 => 0x7F,
                DType::Float8Fnuz | DType::BFloat8Fnuz => 0x80,
                DType::E8M0 => 0xFF,
                _ => 0,
            };
        }
        let is_infinity = value.is_infinite() && self.dtype == DType::BFloat8;
        let code = if is_infinity { 0x7C } else { self.nearest(value.abs()) };
        let has_sign = value.is_sign_negative() && !(self.is_fnuz() && code == 0);
        if has_sign { code | self.sign } else { code }
    }

    fn nearest(&self, magnitude: f64) -> u8 {
        let last = self.magnitudes.len() - 1;
        let above = self.magnitudes.partition_point(|&known| known < magnitude).clamp(1, last);
        let middle = self.magnitudes[above - 1].midpoint(self.magnitudes[above]);
        // With no mantissa, the significand of the upper neighbour, 2, is the even one.
        let tie_goes_up = above.is_multiple_of(2) || self.sign == 0;
        let goes_up = magnitude > middle || (magnitude == middle && tie_goes_up);
        u8::try_from(if goes_up { above } else { above - 1 }).unwrap()
    }
}

/// Whether two floats have the same bits, or are both NaN.
pub(crate) fn is_same(one: f64, other: f64) -> bool {
    one.to_bits() == other.to_bits() || (one.is_nan() && other.is_nan())
}
