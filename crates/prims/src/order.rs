//! The order of sort and merge keys, as `order.cuh` takes it.

use gpu_core::{DType, Error, Kind, Result};

use crate::function::Functor;
use crate::kernels::moved_as;

/// An order by ordinals. All types of one width and family share a kernel, in both directions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyOrder {
    pub(crate) dtype: DType,
    pub(crate) flip: u64,
    pub(crate) infinity: u64,
}

impl KeyOrder {
    pub(crate) fn new(dtype: DType, descending: bool) -> Result<Self> {
        if dtype != DType::Bool {
            require_number("the keys", dtype)?;
        }
        let sign = if dtype.kind() == Kind::Signed { 1 << (dtype.bits() - 1) } else { 0 };
        let flip = if descending { !sign } else { sign };
        Ok(Self { dtype, flip, infinity: infinity_bits(dtype).unwrap_or(0) })
    }

    pub(crate) fn cpp_name(self) -> String {
        let is_float = self.dtype.kind() == Kind::Float;
        let bits =
            if self.dtype == DType::Bool { "bool".into() } else { moved_as(Some(self.dtype)) };
        format!("ww::KeyOrder<{bits}, {is_float}>")
    }
}

/// The C++ comparator of keys of `dtype`, for kernels that compare rather than take digits.
pub(crate) fn natural_order(dtype: DType, descending: bool) -> Result<String> {
    require_number("the keys", dtype)?;
    Ok(format!("ww::NaturalOrder<{}, {descending}>", dtype.cpp_name()))
}

/// Whether `less` came from [`natural_order`].
pub(crate) fn is_natural_order(less: &Functor) -> bool {
    less.name.starts_with("ww::NaturalOrder<")
}

/// The bits of +inf, if `dtype` is a float that kernels compute with.
pub(crate) fn infinity_bits(dtype: DType) -> Option<u64> {
    match dtype {
        DType::F16 => Some(0x7C00),
        DType::BF16 => Some(0x7F80),
        DType::F32 => Some(f32::INFINITY.to_bits().into()),
        DType::F64 => Some(f64::INFINITY.to_bits()),
        _ => None,
    }
}

/// Fails unless kernels can compare and add items of `dtype`.
pub(crate) fn require_number(operand: &'static str, dtype: DType) -> Result<()> {
    if matches!(dtype.kind(), Kind::Unsigned | Kind::Signed | Kind::Float) {
        return Ok(());
    }
    Err(Error::wrong_type(operand, dtype, "an integer, f16, bf16, f32 or f64"))
}
