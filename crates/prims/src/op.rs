//! The operators of [`reduce`](crate::reduce) and [`Scan`](crate::Scan).

use gpu_core::{DType, Dyn, Kind, Result};

pub use self::Op::{Max, Min, Sum};
use crate::kernels::moved_as;
use crate::order::{infinity_bits, require_number};

/// An associative operator with an identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Addition, from 0. Integers wrap. `f16` and `bf16` are added as `f32` and rounded once.
    Sum,
    /// The least, or NaN if there is one. The identity is +inf or the greatest integer.
    Min,
    /// The greatest, or NaN if there is one. The identity is -inf or the least integer.
    Max,
}

impl Op {
    /// The result for no items. It fails if the operator cannot take `dtype`.
    pub(crate) fn identity(self, dtype: DType) -> Result<Dyn> {
        require_number("the input", dtype)?;
        let sign = 1 << (dtype.bits() - 1);
        let (least, greatest) = match infinity_bits(dtype) {
            Some(infinity) => (sign | infinity, infinity),
            None if dtype.kind() == Kind::Signed => (sign, sign - 1),
            None => (0, u64::MAX),
        };
        let bits = match self {
            Sum => 0,
            Min => greatest,
            Max => least,
        };
        Ok(Dyn::from_bits(dtype, bits))
    }

    /// A kernel's first two template arguments: the item type and the operator.
    pub(crate) fn cpp_arguments(self, dtype: DType) -> String {
        let (item, op) = match self {
            Sum if dtype.kind() == Kind::Signed => (moved_as(Some(dtype)), "ww::Sum"),
            Sum => (dtype.cpp_name(), "ww::Sum"),
            Min => (dtype.cpp_name(), "ww::Min"),
            Max => (dtype.cpp_name(), "ww::Max"),
        };
        format!("{item}, {op}")
    }
}
