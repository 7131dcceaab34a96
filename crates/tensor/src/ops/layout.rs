//! From tensors to the flat rows that the primitives take, and back.

use gpu_core::{DType, Dyn, Result};
use prims::func::BinaryMap;
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut};

use super::allocate::scratch;
use super::copy::copy_into;
use super::dims::{self, product, sizes_or_one};
use crate::desc::PerDim;
use crate::{TensorDesc, TensorView};

/// A tensor's elements in row-major order.
pub(super) enum Dense<'a> {
    Borrowed(Slice<'a>),
    Copied(Buffer),
}

impl<'a> Dense<'a> {
    /// The elements of `x`, copied only if they must be.
    pub(super) fn new(x: &TensorView<'a>) -> Result<Self> {
        Self::cast(x, x.desc().dtype())
    }

    /// Like [`new`](Self::new), as `dtype`.
    pub(super) fn cast(x: &TensorView<'a>, dtype: DType) -> Result<Self> {
        let (desc, storage) = (x.desc(), x.storage());
        if desc.is_row_major() && desc.dtype() == dtype && storage.dtype() == dtype {
            let end = desc.allocated_elements();
            return storage.slice(end - desc.elements()..end).map(Self::Borrowed);
        }
        let mut copy = scratch(x.stream(), dtype, desc.elements())?;
        copy_into(x, &[], copy.as_slice_mut())?;
        Ok(Self::Copied(copy))
    }

    /// Like [`cast`](Self::cast), with dimension `order[i]` as dimension `i`.
    pub(super) fn permuted(x: &TensorView<'a>, order: &[usize], dtype: DType) -> Result<Self> {
        if order.is_sorted() {
            return Self::cast(x, dtype);
        }
        Self::cast(&x.with_desc(x.desc().permute(order)?)?, dtype)
    }

    /// Like [`cast`](Self::cast), in the order that they have in memory.
    pub(super) fn in_any_order(x: &TensorView<'a>, dtype: DType) -> Result<Self> {
        let mut order: PerDim = (0..x.desc().rank()).collect();
        order.sort_by_key(|&dim| std::cmp::Reverse(x.desc().strides()[dim]));
        Self::permuted(x, &order, dtype)
    }
}

impl AsSlice<Dyn> for Dense<'_> {
    fn as_slice(&self) -> Slice<'_> {
        match self {
            Self::Borrowed(slice) => *slice,
            Self::Copied(buffer) => buffer.as_slice(),
        }
    }
}

/// A result that is computed in another order than row-major.
pub(super) struct Staged<'a> {
    result: SliceMut<'a>,
    /// Where it is computed, unless both orders are the same.
    stage: Option<(Buffer, TensorDesc)>,
}

impl<'a> Staged<'a> {
    /// For a `result` of `sizes`, which is computed with `strides`.
    pub(super) fn new(result: SliceMut<'a>, sizes: &[usize], strides: &[usize]) -> Result<Self> {
        if result.capacity() == 0 {
            return Ok(Self { result, stage: None });
        }
        let desc = TensorDesc::strided(result.dtype(), sizes, strides, 0)?;
        let stage = (!desc.is_row_major())
            .then(|| scratch(result.stream(), result.dtype(), result.capacity()));
        Ok(Self { stage: stage.transpose()?.map(|buffer| (buffer, desc)), result })
    }

    /// Where to compute it.
    pub(super) fn place(&mut self) -> SliceMut<'_> {
        match &mut self.stage {
            Some((buffer, _)) => buffer.as_slice_mut(),
            None => self.result.as_slice_mut(),
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        let Some((buffer, desc)) = self.stage else { return Ok(()) };
        copy_into(&TensorView::new(buffer.as_slice(), desc)?, &[], self.result)
    }
}

/// A tensor as rows that run along one of its dimensions.
pub(super) struct Rows<'a> {
    pub(super) x: &'a TensorView<'a>,
    pub(super) dim: usize,
    /// The elements in a row.
    pub(super) len: usize,
    /// The products of the sizes before and after `dim`.
    pub(super) outer: usize,
    pub(super) inner: usize,
}

impl<'a> Rows<'a> {
    pub(super) fn along(x: &'a TensorView<'a>, dim: isize) -> Result<Self> {
        let (dim, sizes) = (dims::resolve(x.desc(), dim)?, sizes_or_one(x.desc()));
        let (outer, inner) = (product(&sizes[..dim]), product(&sizes[dim + 1..]));
        Ok(Self { x, dim, len: sizes[dim], outer, inner })
    }

    pub(super) fn count(&self) -> usize {
        self.outer.saturating_mul(self.inner)
    }

    /// Whether they lie one after the other, so that neither they nor their results are copied.
    pub(super) fn are_dense(&self) -> bool {
        self.inner == 1 && self.x.desc().is_row_major()
    }

    /// The rows, one after the other, as `dtype`.
    pub(super) fn read(&self, dtype: DType) -> Result<Dense<'a>> {
        if self.inner == 1 {
            return Dense::cast(self.x, dtype);
        }
        let mut order: Vec<_> = (0..self.x.desc().rank()).collect();
        order[self.dim..].rotate_left(1);
        Dense::permuted(self.x, &order, dtype)
    }

    /// The sizes of a result with `len` elements for each row.
    pub(super) fn sizes_with(&self, len: usize) -> PerDim {
        let mut sizes = PerDim::from_slice(self.x.desc().sizes());
        if let Some(size) = sizes.get_mut(self.dim) {
            *size = len;
        }
        sizes
    }

    /// Lets a `result` with `len` elements for each row be computed one row after the other.
    pub(super) fn stage<'r>(
        &self,
        result: &'r mut impl AsSliceMut<Dyn>,
        len: usize,
    ) -> Result<Staged<'r>> {
        let result = result.as_slice_mut();
        if self.inner == 1 {
            return Ok(Staged { result, stage: None });
        }
        let strides = [self.inner.saturating_mul(len), 1, len];
        Staged::new(result, &[self.outer, len, self.inner], &strides)
    }
}

/// Turns `indices` into rows of `row_len` elements into indices into all rows together. Each row has
/// as many indices as their last size says. One that is not below `limit` becomes -1, which every
/// primitive reports.
pub(super) fn index_all_rows(
    indices: &TensorView<'_>,
    row_len: usize,
    limit: usize,
) -> Result<Buffer<i64>> {
    let per_row = indices.desc().sizes().last().map_or(1, |&size| size.max(1));
    let mut places = indices.stream().alloc::<u64>(indices.desc().elements())?;
    prims::sequence(&mut places, 0, 1)?;
    // SAFETY: it is unsigned arithmetic, and `per_row` is not 0.
    let shift = unsafe {
        BinaryMap::<Dyn, u64, i64>::new("u64(a) < limit ? i64(b / per_row * row_len + a) : -1")
    };
    let shift = shift.arg("limit", limit as u64).arg("per_row", per_row as u64);
    prims::transform_binary(Dense::new(indices)?, &places, &shift.arg("row_len", row_len as u64))
}
