//! The types in which algorithms give indices.

use gpu_core::{DType, Error, Kind, Result};
use runtime::{AsSliceMut, Slice, SliceMut, kernel_params};

kernel_params! {
    /// Indices of any index type for a kernel to read: `ww::IndexSlice`.
    #[derive(Clone, Copy)]
    pub(crate) struct IndexSlice<'a> {
        indices: Slice<'a>,
        bytes: u32,
        is_signed: u32,
    }
}

impl<'a> IndexSlice<'a> {
    pub(crate) fn new(operand: &'static str, indices: Slice<'a>) -> Result<Self> {
        let dtype = indices.dtype();
        require_fit(operand, dtype, 0)?;
        let is_signed = (dtype.kind() == Kind::Signed).into();
        Ok(Self { indices, bytes: dtype.container_bytes(), is_signed })
    }
}

kernel_params! {
    /// Indices of any index type for a kernel to write: `ww::IndexSliceMut`. The default is absent.
    #[derive(Default)]
    pub(crate) struct IndexSliceMut<'a> {
        indices: Option<SliceMut<'a>>,
        bytes: u32,
    }
}

impl<'a> IndexSliceMut<'a> {
    /// For indices of `len` items.
    pub(crate) fn new(operand: &'static str, indices: SliceMut<'a>, len: usize) -> Result<Self> {
        require_fit(operand, indices.dtype(), len)?;
        Ok(Self { bytes: indices.dtype().container_bytes(), indices: Some(indices) })
    }

    /// The same, for one of several launches.
    pub(crate) fn reborrow(&mut self) -> IndexSliceMut<'_> {
        let indices = self.indices.as_mut().map(SliceMut::as_slice_mut);
        IndexSliceMut { indices, bytes: self.bytes }
    }
}

/// Fails unless `dtype` is an index type in which every index of `len` items fits.
pub(crate) fn require_fit(operand: &'static str, dtype: DType, len: usize) -> Result<()> {
    let most_items: usize = match dtype {
        DType::U32 => 1 << 32,
        DType::I32 => 1 << 31,
        DType::U64 | DType::I64 => usize::MAX,
        found => {
            return Err(Error::wrong_type(operand, found, "u32, i32, u64 or i64"));
        }
    };
    if len <= most_items {
        return Ok(());
    }
    let expected = format!("u64 or i64, to count {len} items");
    Err(Error::wrong_type(operand, dtype, expected))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_index_must_fit() {
        let fits = |dtype, len| require_fit("the indices", dtype, len).is_ok();
        assert!(fits(DType::I32, 1 << 31) && !fits(DType::I32, (1 << 31) + 1));
        assert!(fits(DType::U32, 1 << 32) && !fits(DType::U32, (1 << 32) + 1));
        assert!(fits(DType::I64, 1 << 40) && !fits(DType::U16, 1) && !fits(DType::F32, 1));
    }
}
