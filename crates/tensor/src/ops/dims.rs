//! The dimensions that a call names.

use gpu_core::{Error, Result};

use crate::desc::PerDim;
use crate::{TensorDesc, TensorView};

/// The sizes of `desc`. A tensor without dimensions counts as having one of size 1.
pub(super) fn sizes_or_one(desc: &TensorDesc) -> &[usize] {
    if desc.rank() == 0 { &[1] } else { desc.sizes() }
}

/// `dim` counted from the first dimension.
pub(super) fn resolve(desc: &TensorDesc, dim: isize) -> Result<usize> {
    let rank = desc.rank().max(1);
    let from_first = if dim < 0 { rank.checked_add_signed(dim) } else { Some(dim.unsigned_abs()) };
    from_first.filter(|&dim| dim < rank).ok_or_else(|| {
        Error::Dim(format!("{desc} has no dimension {dim}; use one from -{rank} to {}", rank - 1))
    })
}

/// For each dimension, whether `dims` names it.
pub(super) fn named(desc: &TensorDesc, dims: &[isize]) -> Result<PerDim<bool>> {
    let mut is_named = PerDim::from_elem(false, desc.rank().max(1));
    for &dim in dims {
        if std::mem::replace(&mut is_named[resolve(desc, dim)?], true) {
            return Err(Error::Invalid(format!(
                "{dims:?} names a dimension of {desc} more than once"
            )));
        }
    }
    is_named.truncate(desc.rank());
    Ok(is_named)
}

/// Fails if `dim`, from which an element is to be picked, has none.
pub(super) fn require_elements(desc: &TensorDesc, dim: usize) -> Result<()> {
    if sizes_or_one(desc)[dim] > 0 {
        return Ok(());
    }
    Err(Error::Dim(format!("dimension {dim} of {desc} is empty, so it has no element to pick")))
}

/// The length of `x`, a call's `operand`, which must have one dimension.
pub(super) fn vector_len(operand: &str, x: &TensorView<'_>) -> Result<usize> {
    match *x.desc().sizes() {
        [len] => Ok(len),
        _ => Err(Error::Invalid(format!("{operand} must have one dimension, but is {}", x.desc()))),
    }
}

/// The product of some sizes of a tensor. It can overflow only if the tensor is empty, and then no
/// work depends on it.
pub(super) fn product(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size))
}
