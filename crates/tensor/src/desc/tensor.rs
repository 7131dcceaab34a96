//! A strided tensor and its sizes.

use std::fmt;

use gpu_core::{DType, Error, Kind, Result};
use smallvec::{SmallVec, smallvec};

/// A value for each dimension. Most tensors have few, and a small call would feel an allocation.
pub(crate) type PerDim<T = usize> = SmallVec<[T; 4]>;

/// The type of a tensor's elements, and where each lies in its buffer.
///
/// The element at a coordinate has the index `offset + Σ coordinate × stride`, and starts at bit
/// `index × bits` of a little-endian bit stream. Strides are never negative; 0 broadcasts.
///
/// Every descriptor is valid: its type is one of [`DType::ALL`], and its elements can be counted in
/// a `usize` and its bits in a `u64`.
///
/// ```
/// # use tensor::{DType, TensorDesc};
/// let rows = TensorDesc::row_major(DType::Float6, &[2, 30])?.pad(1, 32)?;
/// assert_eq!(rows.strides(), [32, 1]);
/// assert_eq!((rows.elements(), rows.allocated_elements(), rows.allocated_bytes()), (60, 62, 47));
/// assert_eq!(rows.bit_position(&[1, 1])?, 198);
/// # Ok::<(), tensor::Error>(())
/// ```
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct TensorDesc {
    dtype: DType,
    sizes: PerDim,
    strides: PerDim,
    offset: usize,
    elements: usize,
    span: usize,
}

impl TensorDesc {
    /// A tensor without gaps whose last dimension is the fastest, as in PyTorch.
    pub fn row_major(dtype: DType, sizes: &[usize]) -> Result<Self> {
        Self::dense(dtype, sizes, (0..sizes.len()).rev())
    }

    /// A tensor without gaps whose first dimension is the fastest, as in BLAS.
    pub fn column_major(dtype: DType, sizes: &[usize]) -> Result<Self> {
        Self::dense(dtype, sizes, 0..sizes.len())
    }

    /// A tensor with any strides, whose first element has the index `offset`.
    pub fn strided(
        dtype: DType,
        sizes: &[usize],
        strides: &[usize],
        offset: usize,
    ) -> Result<Self> {
        if dtype.kind() == Kind::Custom {
            let expected = "bool, a float or an integer of up to 64 bits".to_owned();
            return Err(Error::wrong_type("the tensor", dtype, expected));
        }
        if sizes.len() != strides.len() {
            return Err(Error::Invalid(format!(
                "the sizes {sizes:?} need one stride each, but the strides are {strides:?}"
            )));
        }
        let fits = |&(_, span): &(usize, usize)| {
            let end = offset.checked_add(span);
            end.and_then(|end| end.checked_mul(dtype.bits() as usize)).is_some()
        };
        let (elements, span) =
            count(sizes, strides).filter(fits).ok_or_else(|| too_large(dtype, sizes))?;
        let (sizes, strides) = (PerDim::from_slice(sizes), PerDim::from_slice(strides));
        Ok(Self { dtype, sizes, strides, offset, elements, span })
    }

    fn dense(
        dtype: DType,
        sizes: &[usize],
        fastest_first: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let mut strides: PerDim = smallvec![0; sizes.len()];
        let mut next = Some(1usize);
        for dim in fastest_first {
            strides[dim] = next.ok_or_else(|| too_large(dtype, sizes))?;
            // As in PyTorch, an empty dimension leaves the others their order.
            next = strides[dim].checked_mul(sizes[dim].max(1));
        }
        Self::strided(dtype, sizes, &strides, 0)
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of dimensions. A scalar has none.
    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    /// The size of each dimension.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// The distance, in elements, between neighbours along each dimension.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// The index of its first element.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Its logical elements: the product of the sizes, and so 1 at rank 0.
    pub fn elements(&self) -> usize {
        self.elements
    }

    /// Whether a size is 0.
    pub fn is_empty(&self) -> bool {
        self.elements == 0
    }

    /// The elements from its first to its last, gaps included.
    pub fn span(&self) -> usize {
        self.span
    }

    /// The elements that its buffer must hold: offset plus span, or none if it is empty.
    pub fn allocated_elements(&self) -> usize {
        if self.is_empty() { 0 } else { self.offset + self.span }
    }

    /// The bytes that its buffer must hold, rounded up.
    pub fn allocated_bytes(&self) -> usize {
        (self.allocated_elements() * self.dtype.bits() as usize).div_ceil(8)
    }

    /// The [allocated bytes](Self::allocated_bytes), if the tensor starts and ends at the edge of a
    /// [container](DType::container_len), as hipBLASLt requires.
    pub fn strict_bytes(&self) -> Result<usize> {
        let container = self.dtype.container_len() as usize;
        let is_whole = |elements: usize| elements.is_multiple_of(container);
        if self.is_empty() || (is_whole(self.offset) && is_whole(self.span)) {
            return Ok(self.allocated_bytes());
        }
        Err(Error::Invalid(format!(
            "{self} does not fill whole containers: its offset ({}) and the elements that it spans \
             ({}) must be multiples of {container}",
            self.offset, self.span
        )))
    }

    /// The bit of the buffer at which the element at `coordinate` starts.
    pub fn bit_position(&self, coordinate: &[usize]) -> Result<u64> {
        let is_inside = coordinate.len() == self.rank()
            && coordinate.iter().zip(&self.sizes).all(|(at, size)| at < size);
        if !is_inside {
            return Err(Error::Invalid(format!("{coordinate:?} is not a coordinate of {self}")));
        }
        let steps = coordinate.iter().zip(&self.strides).map(|(at, stride)| at * stride);
        Ok((self.offset + steps.sum::<usize>()) as u64 * u64::from(self.dtype.bits()))
    }

    /// Whether its elements follow each other without gaps, the last dimension fastest. The offset
    /// and the strides of dimensions of size 1 do not matter.
    pub fn is_row_major(&self) -> bool {
        self.is_dense((0..self.rank()).rev())
    }

    /// As [`is_row_major`](Self::is_row_major), with the first dimension fastest.
    pub fn is_column_major(&self) -> bool {
        self.is_dense(0..self.rank())
    }

    fn is_dense(&self, fastest_first: impl Iterator<Item = usize>) -> bool {
        let mut covered = 1;
        self.is_empty()
            || fastest_first.filter(|&dim| self.sizes[dim] > 1).all(|dim| {
                let follows = self.strides[dim] == covered;
                covered *= self.sizes[dim];
                follows
            })
    }

    /// Whether two coordinates may name one element, which makes it unfit as an output. It is
    /// `false` only if each dimension steps past all that the faster ones cover.
    pub fn may_overlap(&self) -> bool {
        let mut dims: Vec<_> = self.dims().filter(|&(size, _)| size > 1).collect();
        dims.sort_unstable_by_key(|&(_, stride)| stride);
        let mut covered = 1;
        !self.is_empty()
            && dims.into_iter().any(|(size, stride)| {
                let steps_inside = stride < covered;
                covered += stride * (size - 1);
                steps_inside
            })
    }

    /// The size and stride of each dimension.
    pub(super) fn dims(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.sizes.iter().copied().zip(self.strides.iter().copied())
    }
}

/// The logical elements and the span, unless one overflows.
fn count(sizes: &[usize], strides: &[usize]) -> Option<(usize, usize)> {
    if sizes.contains(&0) {
        return Some((0, 0));
    }
    sizes.iter().zip(strides).try_fold((1usize, 1usize), |(elements, span), (&size, &stride)| {
        Some((elements.checked_mul(size)?, span.checked_add(stride.checked_mul(size - 1)?)?))
    })
}

pub(super) fn too_large(dtype: DType, sizes: &[usize]) -> Error {
    Error::Invalid(format!(
        "{dtype} {sizes:?} is too large: its elements, strides or bit positions overflow 64 bits"
    ))
}

// A derived one would copy the sizes and strides one by one.
impl Clone for TensorDesc {
    fn clone(&self) -> Self {
        let (sizes, strides) = (PerDim::from_slice(&self.sizes), PerDim::from_slice(&self.strides));
        Self { sizes, strides, ..*self }
    }
}

impl fmt::Display for TensorDesc {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?}", self.dtype, self.sizes)?;
        if !self.is_row_major() {
            write!(formatter, " with strides {:?}", self.strides)?;
        }
        if self.offset != 0 {
            write!(formatter, " at offset {}", self.offset)?;
        }
        Ok(())
    }
}
