//! Block-scaled formats, and the arithmetic that defines their bytes.

use gpu_core::DType;

use super::encoding::Encoding;
use super::names::named_enum;
use super::{BFloat6, BFloat8, E8M0, Float4, Float6, Float8};

const F32_MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const F32_MANTISSA_MASK: u32 = (1 << F32_MANTISSA_BITS) - 1;

named_enum! {
    /// How a block-scaled tensor stores its values: small floats, in blocks that share a scale.
    ///
    /// Four functions define the bytes of every such tensor, in this order:
    ///
    /// ```
    /// # use tensor::{BlockFormat, ScaleRule};
    /// let format = BlockFormat::Mxfp4;
    /// let (tensor_amax, block_amax) = (100.0, 48.0);
    /// let global = format.global_scale(tensor_amax);
    /// let scale = format.block_scale(block_amax, ScaleRule::Floor, global);
    /// let code = format.encode(-13.0, scale, global);
    /// assert_eq!(format.decode(code, scale, global), -12.0);
    /// ```
    BlockFormat, "block format":
    /// 32 [`Float4`] under an [`E8M0`].
    Mxfp4 = "mxfp4",
    /// 32 [`Float6`] under an [`E8M0`].
    Mxfp6E2m3 = "mxfp6_e2m3",
    /// 32 [`BFloat6`] under an [`E8M0`].
    Mxfp6E3m2 = "mxfp6_e3m2",
    /// 32 [`Float8`] under an [`E8M0`].
    Mxfp8E4m3 = "mxfp8_e4m3",
    /// 32 [`BFloat8`] under an [`E8M0`].
    Mxfp8E5m2 = "mxfp8_e5m2",
    /// 16 [`Float4`] under a [`Float8`], and the whole tensor under an `f32`.
    Nvfp4 = "nvfp4",
}

named_enum! {
    /// How the exponent of an MX scale follows from `amax`, the greatest magnitude in its block.
    /// `max` is the element type's greatest value, and `emax` the exponent of that.
    #[derive(Default)]
    ScaleRule, "scale rule":
    /// `floor(log2 amax) - emax`, as in OCP MX v1.0. The greatest elements may saturate.
    #[default]
    Floor = "floor",
    /// `ceil(log2(amax / max))`: the least scale under which nothing saturates.
    Rceil = "rceil",
    /// `ceil(log2 amax) - emax`.
    Ceil = "ceil",
    /// As `Floor`, after rounding `amax` to the element's mantissa width, halves up.
    Even = "even",
}

impl BlockFormat {
    const fn element_row(self) -> (DType, Encoding) {
        match self {
            Self::Mxfp4 | Self::Nvfp4 => (Float4::DTYPE, Float4::ENCODING),
            Self::Mxfp6E2m3 => (Float6::DTYPE, Float6::ENCODING),
            Self::Mxfp6E3m2 => (BFloat6::DTYPE, BFloat6::ENCODING),
            Self::Mxfp8E4m3 => (Float8::DTYPE, Float8::ENCODING),
            Self::Mxfp8E5m2 => (BFloat8::DTYPE, BFloat8::ENCODING),
        }
    }

    /// The type of its elements.
    pub const fn element(self) -> DType {
        self.element_row().0
    }

    /// The type of a block's scale.
    pub const fn scale(self) -> DType {
        if self.has_global_scale() { DType::Float8 } else { DType::E8M0 }
    }

    /// The elements that share a scale.
    pub const fn block_len(self) -> usize {
        if self.has_global_scale() { 16 } else { 32 }
    }

    /// Whether one more scale, an `f32`, applies to the whole tensor. Only NVFP4 has one; the other
    /// formats ignore the `global` argument of the functions here.
    pub const fn has_global_scale(self) -> bool {
        matches!(self, Self::Nvfp4)
    }

    /// The global scale of a tensor whose greatest *finite* magnitude is `amax`.
    ///
    /// For NVFP4 it is `amax / 2688`, but at least `f32::MIN_POSITIVE`, so that it and its
    /// reciprocal are finite and not zero. For MX it is 1.
    pub fn global_scale(self, amax: f32) -> f32 {
        if !self.has_global_scale() {
            return 1.0;
        }
        (amax.abs() / (Float4::MAX.to_f32() * Float8::MAX.to_f32())).max(f32::MIN_POSITIVE)
    }

    /// The scale byte of a block whose greatest magnitude is `amax`. Pass NaN if it holds a NaN.
    ///
    /// MX follows `rule`, with the exponent clamped to ±127. NVFP4 ignores `rule` and converts
    /// `amax / (6 × global)`, computed in `f32`. A block of zeros gets byte 0, and one with a NaN
    /// or an infinity gets a NaN.
    pub fn block_scale(self, amax: f32, rule: ScaleRule, global: f32) -> u8 {
        let amax = amax.abs();
        match (self.has_global_scale(), amax.is_finite()) {
            (true, true) => Float8::from_f32(amax / (Float4::MAX.to_f32() * global)).to_bits(),
            (true, false) => Float8::NAN.to_bits(),
            (false, true) => self.mx_scale(amax, rule),
            (false, false) => E8M0::NAN.to_bits(),
        }
    }

    fn mx_scale(self, amax: f32, rule: ScaleRule) -> u8 {
        let element = self.element_row().1;
        let dropped_bits = F32_MANTISSA_BITS - element.mantissa_bits;
        let max_mantissa = (u32::from(element.max_code()) << dropped_bits) & F32_MANTISSA_MASK;
        // Adding this carries into the exponent exactly when the rule takes the next one.
        let carry = match rule {
            ScaleRule::Floor => 0,
            ScaleRule::Rceil => F32_MANTISSA_MASK - max_mantissa,
            ScaleRule::Ceil => F32_MANTISSA_MASK,
            ScaleRule::Even => 1 << (dropped_bits - 1),
        };
        // An f32 and an E8M0 have the same bias. Since emax is 2 or more, a subnormal `amax` clamps
        // to byte 0 whatever its true exponent, and no result reaches the NaN.
        let biased = ((amax.to_bits() + carry) >> F32_MANTISSA_BITS).cast_signed();
        let emax = i32::from(element.max_code() >> element.mantissa_bits) - element.bias;
        u8::try_from(biased - emax).unwrap_or(0)
    }

    /// The code of `value` in a block with the byte `scale`.
    ///
    /// It converts `value / (scale × global)`, computed in `f32`, as the scalar types do. Where
    /// that divisor is NaN or zero, the code is 0.
    pub fn encode(self, value: f32, scale: u8, global: f32) -> u8 {
        let (scale, global) = self.factors(scale, global);
        let divisor = scale * global;
        if divisor.is_nan() || divisor == 0.0 {
            return 0;
        }
        self.element_row().1.encode(f64::from(value / divisor))
    }

    /// The value of `code` in a block with the byte `scale`.
    ///
    /// It is `(element × scale) × global`, computed in `f32`.
    #[expect(clippy::cast_possible_truncation, reason = "every element is an f32")]
    pub fn decode(self, code: u8, scale: u8, global: f32) -> f32 {
        let (scale, global) = self.factors(scale, global);
        self.element_row().1.decode(code) as f32 * scale * global
    }

    fn factors(self, scale: u8, global: f32) -> (f32, f32) {
        if self.has_global_scale() {
            (Float8::from_bits(scale).to_f32(), global)
        } else {
            (E8M0::from_bits(scale).to_f32(), 1.0)
        }
    }
}
