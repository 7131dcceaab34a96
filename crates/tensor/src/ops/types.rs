//! Which types the calls take and give.

use gpu_core::{DType, Dyn, Error, Kind, Result};
use half::{bf16, f16};

use crate::TensorView;

/// The type in which values of `a` and `b` meet, as `torch.promote_types` gives it. It fails for
/// `u64` with a signed integer.
///
/// ```
/// # use tensor::{DType, ops::promote_types};
/// assert_eq!(promote_types(DType::U8, DType::I8)?, DType::I16);
/// assert_eq!(promote_types(DType::I64, DType::F16)?, DType::F16);
/// assert_eq!(promote_types(DType::BF16, DType::F16)?, DType::F32);
/// # Ok::<(), tensor::Error>(())
/// ```
pub fn promote_types(a: DType, b: DType) -> Result<DType> {
    let rank = |dtype| Ok((Category::of("an operand", dtype)?, dtype.bits()));
    let (low, high) = if rank(a)? <= rank(b)? { (a, b) } else { (b, a) };
    let unsigned = match (low.kind(), high.kind()) {
        (Kind::Float, _) if low != high && low.bits() == high.bits() => return Ok(DType::F32),
        (Kind::Signed, Kind::Unsigned) => high,
        (Kind::Unsigned, Kind::Signed) if low.bits() == high.bits() => low,
        _ => return Ok(high),
    };
    let holds_it = |signed: &DType| signed.bits() > unsigned.bits();
    [DType::I16, DType::I32, DType::I64].into_iter().find(holds_it).ok_or_else(|| {
        Error::Invalid(format!("no integer holds both {a} and {b}; cast one operand to the other"))
    })
}

/// The kinds of types that the calls compute with. A later one wins a promotion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Category {
    Bool,
    Integer,
    Float,
}

impl Category {
    pub(super) fn of(operand: &'static str, dtype: DType) -> Result<Self> {
        match dtype.kind() {
            Kind::Bool => Ok(Self::Bool),
            Kind::Unsigned | Kind::Signed => Ok(Self::Integer),
            Kind::Float => Ok(Self::Float),
            _ => Err(wrong_type(operand, dtype, "bool, an integer, f16, bf16, f32 or f64")),
        }
    }
}

pub(super) fn wrong_type(operand: &'static str, found: DType, expected: &str) -> Error {
    Error::wrong_type(operand, found, expected)
}

/// The type of a call's input, if the calls compute with it.
pub(super) fn input_type(x: &TensorView<'_>) -> Result<DType> {
    let dtype = x.desc().dtype();
    Category::of("the input", dtype).map(|_| dtype)
}

/// Fails unless `indices`, the `operand` of a call on `x`, are integers on its stream.
pub(super) fn require_indices(
    operand: &'static str,
    indices: &TensorView<'_>,
    x: &TensorView<'_>,
) -> Result<()> {
    let dtype = indices.desc().dtype();
    if !matches!(dtype, DType::U32 | DType::I32 | DType::U64 | DType::I64) {
        return Err(wrong_type(operand, dtype, "u32, i32, u64 or i64"));
    }
    x.stream().require_same(indices.stream(), operand)
}

/// The nearest float of `dtype`, or the integer part of `value` wrapped into its range.
#[expect(clippy::cast_possible_truncation, reason = "that is the conversion")]
pub(super) fn scalar(dtype: DType, value: f64) -> Dyn {
    match dtype {
        DType::Bool => Dyn::from_bits(dtype, (value != 0.0).into()),
        DType::F16 => f16::from_f64(value).into(),
        DType::BF16 => bf16::from_f64(value).into(),
        DType::F32 => (value as f32).into(),
        DType::F64 => value.into(),
        DType::U64 if value >= 0.0 => (value as u64).into(),
        _ => Dyn::from_bits(dtype, (value as i64).cast_unsigned()),
    }
}
