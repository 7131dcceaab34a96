//! The offsets of segments that are given by their lengths.

use gpu_core::{DType, Error, Result, Work};
use runtime::{AsSlice, AsSliceMut, FaultFlag, Slice, SliceMut, kernel_params};

use super::allocate::{Allocate, require_result, result};
use super::dims::product;
use super::kernels::{self, THREADS};
use super::layout::Rows;
use super::reduce::cumsum;
use super::types::require_indices;
use crate::TensorView;

kernel_params! {
    struct OffsetsParams<'a> {
        ends: Slice<'a>,
        per_row: usize,
        total: usize,
        checks_total: u32,
        offsets: SliceMut<'a>,
        fault: FaultFlag,
    }
}

/// The `i64` offsets of segments that follow each other from 0, and have `lengths` along the last
/// dimension. Each row gets one more offset than it has lengths.
///
/// If a row's lengths do not add up to a given `total`, the stream's next wait returns
/// [`Error::Fault`]. A negative length gives offsets that fall, which their user reports.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let lengths = stream.upload(&[2i64, 0, 3])?;
/// let lengths = TensorView::row_major(&lengths, &[3])?;
/// let offsets = ops::offsets_from_lengths(&lengths, Some(5), &stream)?;
/// assert_eq!(offsets.to_vec::<i64>()?, [0, 2, 2, 5]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn offsets_from_lengths<A: Allocate>(
    lengths: &TensorView<'_>,
    total: Option<usize>,
    out: &A,
) -> Result<A::Tensor> {
    require_indices("the lengths", lengths, lengths)?;
    if lengths.desc().rank() == 0 {
        return Err(Error::Invalid(format!("the lengths ({}) need a dimension", lengths.desc())));
    }
    let (stream, rows) = (lengths.stream(), Rows::along(lengths, -1)?);
    let per_row = rows.len.saturating_add(1);
    let sizes = rows.sizes_with(per_row);
    let mut offsets = result(out, stream, DType::I64, &sizes)?;
    // SAFETY: both slices are of `i64`, and each row has one more offset than it has ends.
    let kernel = unsafe { kernels::load(stream, "offsets.cu", "ww::OffsetsFromEnds".into()) }?;
    let ends = cumsum(lengths, -1, Some(DType::I64), stream)?;
    let params = OffsetsParams {
        ends: ends.as_slice(),
        per_row,
        total: total.unwrap_or(0),
        checks_total: total.is_some().into(),
        offsets: offsets.as_slice_mut(),
        fault: FaultFlag,
    };
    require_result(params.offsets.as_slice(), stream, DType::I64, product(&sizes))?;
    kernel.launch(stream, Work::items(product(&sizes) as u64, THREADS), params)?;
    Ok(offsets)
}
