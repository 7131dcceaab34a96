//! The one conversion between `f64` and the codes of every small float.
//!
//! An `f64` holds every `f32`, `f16` and `bf16` exactly, so each conversion rounds once.

const F64_MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const F64_BIAS: i32 = f64::MAX_EXP - 1;

/// Which codes of a type are not ordinary numbers.
#[derive(Clone, Copy)]
pub(crate) enum Specials {
    /// Every code is a number.
    None,
    /// The greatest magnitude is NaN.
    Nan,
    /// The greatest exponent holds the infinities and NaNs.
    Ieee,
    /// The code of -0 is NaN.
    Fnuz,
    /// As `Nan`, but with no sign, no zero and no subnormals.
    Scale,
}

/// The bit layout of a small float: a sign, an exponent and a mantissa, from the highest bit.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub(crate) exponent_bits: u32,
    pub(crate) mantissa_bits: u32,
    pub(crate) bias: i32,
    pub(crate) specials: Specials,
}

impl Encoding {
    /// The bits of exponent and mantissa.
    const fn magnitude_mask(self) -> u8 {
        u8::MAX >> (8 - self.exponent_bits - self.mantissa_bits)
    }

    /// The sign bit, or 0 if there is none.
    pub(crate) const fn sign_bit(self) -> u8 {
        self.magnitude_mask().wrapping_add(1)
    }

    /// All bits of a code.
    pub(crate) const fn mask(self) -> u8 {
        self.sign_bit() | self.magnitude_mask()
    }

    /// The code of the greatest finite value.
    pub(crate) const fn max_code(self) -> u8 {
        match self.specials {
            Specials::None | Specials::Fnuz => self.magnitude_mask(),
            Specials::Nan | Specials::Scale => self.magnitude_mask() - 1,
            Specials::Ieee => self.magnitude_mask() - (1 << self.mantissa_bits),
        }
    }

    /// What NaN converts to: one NaN whatever its sign and payload, or else zero.
    const fn nan_code(self) -> u8 {
        match self.specials {
            Specials::None => 0,
            Specials::Fnuz => self.sign_bit(),
            Specials::Nan | Specials::Ieee | Specials::Scale => self.magnitude_mask(),
        }
    }

    /// The exponent of the least normal value.
    pub(crate) const fn min_exponent(self) -> i32 {
        if matches!(self.specials, Specials::Scale) { -self.bias } else { 1 - self.bias }
    }

    /// The value of `code`, whose unused high bits are ignored.
    pub(crate) const fn decode(self, code: u8) -> f64 {
        let magnitude = code & self.magnitude_mask();
        let is_negative = code & self.sign_bit() != 0;
        let value = match self.specials {
            Specials::Fnuz if is_negative && magnitude == 0 => return f64::NAN,
            Specials::Ieee if magnitude == self.max_code() + 1 => f64::INFINITY,
            _ if magnitude > self.max_code() => return f64::NAN,
            _ => self.finite_value(magnitude),
        };
        if is_negative { -value } else { value }
    }

    const fn finite_value(self, magnitude: u8) -> f64 {
        let one = 1 << self.mantissa_bits;
        let exponent = (magnitude >> self.mantissa_bits) as i32 - self.bias;
        let (steps, exponent) = if exponent < self.min_exponent() {
            (magnitude, self.min_exponent())
        } else {
            (one + magnitude % one, exponent)
        };
        steps as f64 * power_of_two(exponent - self.mantissa_bits.cast_signed())
    }

    /// The code nearest to `value`, with ties to even and saturation.
    pub(crate) const fn encode(self, value: f64) -> u8 {
        if value.is_nan() || (self.sign_bit() == 0 && value < 0.0) {
            return self.nan_code();
        }
        let magnitude = match (self.round(value.abs()), self.specials) {
            (Some(magnitude), _) => magnitude,
            (None, Specials::Ieee) if value.is_infinite() => self.max_code() + 1,
            (None, _) => self.max_code(),
        };
        let lacks_sign = magnitude == 0 && matches!(self.specials, Specials::Fnuz);
        if value.is_sign_negative() && !lacks_sign {
            self.sign_bit() | magnitude
        } else {
            magnitude
        }
    }

    /// As [`encode`](Self::encode), but only if `value` is finite and rounds into the range.
    pub(crate) const fn checked_encode(self, value: f64) -> Option<u8> {
        let has_the_sign = self.sign_bit() != 0 || value > 0.0;
        if has_the_sign && self.round(value.abs()).is_some() {
            Some(self.encode(value))
        } else {
            None
        }
    }

    /// The code of the magnitude nearest to `value`, unless that is beyond the greatest.
    #[expect(clippy::cast_possible_truncation, reason = "each value is known to be small")]
    const fn round(self, value: f64) -> Option<u8> {
        if !value.is_finite() {
            return None;
        }
        let exponent = (value.to_bits() >> F64_MANTISSA_BITS) as i32 - F64_BIAS;
        let exponent = if exponent < self.min_exponent() { self.min_exponent() } else { exponent };
        // Neighbours at this exponent are one step apart. Doubles from 2^52 are whole, so adding
        // that rounds to whole steps, with ties to even.
        let whole = power_of_two(F64_MANTISSA_BITS.cast_signed());
        let steps = value / power_of_two(exponent - self.mantissa_bits.cast_signed());
        let steps = (steps + whole - whole) as i32;
        // The leading one among the steps adds 1 to the exponent field, and a carry adds 2.
        let code = ((exponent + self.bias - 1) << self.mantissa_bits) + steps;
        match code {
            ..0 => Some(0),
            _ if code > self.max_code() as i32 => None,
            _ => Some(code as u8),
        }
    }
}

pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + F64_BIAS) as u64) << F64_MANTISSA_BITS)
}
