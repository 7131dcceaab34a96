//! Descriptors made from other descriptors.

use std::iter;
use std::ops::Range;

use gpu_core::{Error, Result};

use super::TensorDesc;
use super::tensor::{PerDim, too_large};

impl TensorDesc {
    /// The same elements, with dimension `order[i]` as dimension `i`.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        let mut sorted = order.to_vec();
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..self.rank()) {
            return Err(Error::Invalid(format!(
                "the order {order:?} must name each dimension of {self} once"
            )));
        }
        self.with_dims(order.iter().map(|&dim| (self.sizes()[dim], self.strides()[dim])))
    }

    /// The `len` positions of `dim` from `start`. An empty result keeps the offset.
    pub fn narrow(&self, dim: usize, start: usize, len: usize) -> Result<Self> {
        let (size, stride) = self.dim(dim)?;
        if start > size || len > size - start {
            return Err(Error::Invalid(format!(
                "{len} positions from {start} do not lie in dimension {dim} of {self}"
            )));
        }
        let mut sizes = PerDim::from_slice(self.sizes());
        sizes[dim] = len;
        let skipped = if sizes.contains(&0) { 0 } else { start * stride };
        Self::strided(self.dtype(), &sizes, self.strides(), self.offset() + skipped)
    }

    /// The same elements repeated to fill `sizes`, by NumPy's rules: dimensions are matched from
    /// the last, and new ones and those of size 1 grow with a stride of 0.
    pub fn broadcast(&self, sizes: &[usize]) -> Result<Self> {
        let refuse = |why| Error::Invalid(format!("cannot broadcast {self} to {sizes:?}: {why}"));
        let added = (sizes.len().checked_sub(self.rank()))
            .ok_or_else(|| refuse("that has fewer dimensions".to_owned()))?;
        let mut strides = vec![0; sizes.len()];
        for (dim, (size, stride)) in self.dims().enumerate() {
            let wanted = sizes[added + dim];
            if size == wanted {
                strides[added + dim] = stride;
            } else if size != 1 {
                return Err(refuse(format!("dimension {dim} is neither 1 nor {wanted}")));
            }
        }
        Self::strided(self.dtype(), sizes, &strides, self.offset())
    }

    /// The same elements in the same row-major order, under other sizes. Like PyTorch's `view`, it
    /// fails where that would take a copy.
    pub fn reshape(&self, sizes: &[usize]) -> Result<Self> {
        let refuse = |why| Error::Invalid(format!("cannot reshape {self} to {sizes:?}: {why}"));
        // Strides of 0 count the elements without asking whether they would fit in memory.
        let elements = Self::strided(self.dtype(), sizes, &vec![0; sizes.len()], 0)?.elements();
        if elements != self.elements() {
            return Err(refuse(format!("it has {} elements, not {elements}", self.elements())));
        }
        if self.is_empty() {
            return self.with_dims(Self::row_major(self.dtype(), sizes)?.dims());
        }
        // From the fastest, each new dimension takes its share of one evenly spaced run.
        let mut runs = self.runs();
        let (mut left, mut stride) = runs.pop().unwrap_or((1, 1));
        let mut strides = vec![0; sizes.len()];
        for (dim, &size) in sizes.iter().enumerate().rev() {
            if left == 1 && size > 1 {
                (left, stride) = runs.pop().unwrap_or((left, stride));
            }
            if !left.is_multiple_of(size) {
                return Err(refuse(format!(
                    "the new dimension {dim} would not be evenly spaced; copy it to row-major first"
                )));
            }
            strides[dim] = stride;
            (left, stride) = (left / size, stride * size);
        }
        Self::strided(self.dtype(), sizes, &strides, self.offset())
    }

    /// Merges the dimensions `dims` into one. They must nest without gaps, in row-major order or
    /// else in column-major order, and the merged dimension runs through them in that order.
    pub fn collapse(&self, dims: Range<usize>) -> Result<Self> {
        let refuse =
            |why| Error::Invalid(format!("cannot collapse dimensions {dims:?} of {self}: {why}"));
        let mut all: Vec<_> = self.dims().collect();
        let part = all.get(dims.clone()).filter(|part| !part.is_empty());
        let part = part.ok_or_else(|| refuse("they must be one or more of its dimensions"))?;
        let merged = if self.is_empty() {
            let sizes = &self.sizes()[dims.clone()];
            (Self::strided(self.dtype(), sizes, &vec![0; sizes.len()], 0)?.elements(), 1)
        } else {
            let orders = [merge_runs(part.iter().copied()), merge_runs(part.iter().copied().rev())];
            let single = orders.into_iter().find(|runs| runs.len() <= 1);
            let single =
                single.ok_or_else(|| refuse("they are not evenly spaced; copy it first"))?;
            single.first().copied().unwrap_or(part[0])
        };
        all.splice(dims, [merged]);
        self.with_dims(all.into_iter())
    }

    /// The same elements in the same row-major order, in the fewest dimensions: none for one
    /// element, and one for no elements or a row-major tensor.
    pub fn coalesce(&self) -> Result<Self> {
        if self.is_empty() { self.reshape(&[0]) } else { self.with_dims(self.runs().into_iter()) }
    }

    /// Adds a last dimension. A `stride` of [`span`](Self::span) stacks `size` such tensors.
    pub fn append(&self, size: usize, stride: usize) -> Result<Self> {
        self.with_dims(self.dims().chain(iter::once((size, stride))))
    }

    /// A layout with room for the size of `dim` rounded up to `multiple`. The sizes stay, and the
    /// strides of slower dimensions grow as far as they must.
    pub fn pad(&self, dim: usize, multiple: usize) -> Result<Self> {
        let (size, stride) = self.dim(dim)?;
        if multiple == 0 {
            return Err(Error::Invalid("cannot pad to a multiple of 0; use 1 for none".to_owned()));
        }
        let mut strides = self.strides().to_vec();
        let room = size.checked_next_multiple_of(multiple);
        let mut covered = room.and_then(|room| room.checked_mul(stride));
        for slower in self.slower_than(dim) {
            let least = covered.ok_or_else(|| too_large(self.dtype(), self.sizes()))?;
            strides[slower] = strides[slower].max(least);
            covered = strides[slower].checked_mul(self.sizes()[slower]);
        }
        Self::strided(self.dtype(), self.sizes(), &strides, self.offset())
    }

    /// The unused elements between the end of `dim` and the next step of the next slower dimension.
    /// The slowest dimension and a broadcast one have none.
    pub fn padding(&self, dim: usize) -> Result<usize> {
        let (size, stride) = self.dim(dim)?;
        let next_step = self.slower_than(dim).first().map_or(0, |&next| self.strides()[next]);
        Ok(next_step.saturating_sub(size.saturating_mul(stride)))
    }

    /// The dimensions that enclose `dim`, from the fastest.
    fn slower_than(&self, dim: usize) -> Vec<usize> {
        if self.strides()[dim] == 0 {
            return Vec::new();
        }
        // Of two dimensions with one stride, that of size 1 is the inner.
        let pace = |other: usize| (self.strides()[other], self.sizes()[other], other != dim);
        let mut slower: Vec<_> =
            (0..self.rank()).filter(|&other| pace(other) > pace(dim)).collect();
        slower.sort_by_key(|&other| pace(other));
        slower
    }

    fn runs(&self) -> PerDim<(usize, usize)> {
        merge_runs(self.dims())
    }

    fn dim(&self, dim: usize) -> Result<(usize, usize)> {
        (self.dims().nth(dim)).ok_or_else(|| {
            Error::Invalid(format!("{self} has rank {}, so no dimension {dim}", self.rank()))
        })
    }

    fn with_dims(&self, dims: impl Iterator<Item = (usize, usize)>) -> Result<Self> {
        let (sizes, strides): (PerDim, PerDim) = dims.unzip();
        Self::strided(self.dtype(), &sizes, &strides, self.offset())
    }
}

/// Joins neighbouring dimensions of a tensor with elements, given from the slowest, wherever they
/// are evenly spaced. A valid tensor spans under 2^62 elements, so nothing here overflows.
fn merge_runs(dims: impl Iterator<Item = (usize, usize)>) -> PerDim<(usize, usize)> {
    let mut runs: PerDim<(usize, usize)> = PerDim::new();
    for (size, stride) in dims.filter(|&(size, _)| size > 1) {
        match runs.last_mut() {
            Some(outer) if outer.1 == size * stride => *outer = (outer.0 * size, stride),
            _ => runs.push((size, stride)),
        }
    }
    runs
}
