//! A block-scaled tensor and the sizes of its parts.

use std::fmt;
use std::sync::Arc;

use gpu_core::{DType, Result};

use super::TensorDesc;
use super::tensor::{PerDim, too_large};
use crate::BlockFormat;

/// A block-scaled tensor: its format, its logical sizes, and the layout of its parts.
///
/// Blocks run along the last dimension. **Each row is padded to whole blocks**, so every row and
/// block starts on a byte, whatever the last size. The padding is written as zero bits, takes no
/// part in a block's scale, and is never read as a value. A scalar is one row of one element.
///
/// ```
/// # use tensor::{BlockFormat, QuantizedDesc};
/// let desc = QuantizedDesc::new(BlockFormat::Mxfp4, &[3, 33])?;
/// assert_eq!((desc.data().sizes(), desc.scales().sizes()), (&[3, 64][..], &[3, 2][..]));
/// assert_eq!(desc.allocated_bytes(), 96 + 6);
/// # Ok::<(), tensor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QuantizedDesc {
    format: BlockFormat,
    /// Shared, as a call moves and clones a descriptor several times.
    parts: Arc<Parts>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Parts {
    values: TensorDesc,
    data: TensorDesc,
    scales: TensorDesc,
    global_scale: Option<TensorDesc>,
}

impl QuantizedDesc {
    /// A tensor of `format` with these logical sizes.
    pub fn new(format: BlockFormat, sizes: &[usize]) -> Result<Self> {
        let (&columns, outer) = sizes.split_last().unwrap_or((&1, &[]));
        let rows_of = |dtype, last| {
            let mut sizes = PerDim::from_slice(outer);
            sizes.push(last);
            TensorDesc::row_major(dtype, &sizes)
        };
        let padded = (columns.checked_next_multiple_of(format.block_len()))
            .ok_or_else(|| too_large(format.element(), sizes))?;
        let data = rows_of(format.element(), padded)?;
        let global_scale =
            format.has_global_scale().then(|| TensorDesc::row_major(DType::F32, &[]));
        let parts = Parts {
            values: TensorDesc::strided(data.dtype(), sizes, &data.strides()[..sizes.len()], 0)?,
            data,
            scales: rows_of(format.scale(), padded / format.block_len())?,
            global_scale: global_scale.transpose()?,
        };
        Ok(Self { format, parts: Arc::new(parts) })
    }

    /// Its format.
    pub fn format(&self) -> BlockFormat {
        self.format
    }

    /// Its logical sizes.
    pub fn sizes(&self) -> &[usize] {
        self.parts.values.sizes()
    }

    /// The logical elements, as a view of [`data`](Self::data) that leaves the padding out.
    pub fn values(&self) -> &TensorDesc {
        &self.parts.values
    }

    /// The packed elements, row-major, with the last size rounded up to whole blocks.
    pub fn data(&self) -> &TensorDesc {
        &self.parts.data
    }

    /// One scale byte for each block, row-major: the last size counts the blocks of a row.
    pub fn scales(&self) -> &TensorDesc {
        &self.parts.scales
    }

    /// The `f32` that multiplies every value, if the format has one.
    pub fn global_scale(&self) -> Option<&TensorDesc> {
        self.parts.global_scale.as_ref()
    }

    /// The bytes of data, scales and global scale together.
    pub fn allocated_bytes(&self) -> usize {
        let parts =
            [&self.parts.data, &self.parts.scales].into_iter().chain(&self.parts.global_scale);
        parts.map(TensorDesc::allocated_bytes).sum()
    }
}

impl fmt::Display for QuantizedDesc {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?}", self.format, self.sizes())
    }
}
