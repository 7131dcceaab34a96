//! Where values belong in sorted rows.

use gpu_core::{DType, Dyn, Error, Result, Work};
use prims::Search;
use runtime::{AsSlice, AsSliceMut, Slice, SliceMut, kernel_params};

use super::allocate::{Allocate, require_result, result};
use super::copy::cast_name;
use super::dims::product;
use super::kernels;
use super::layout::{Dense, index_all_rows};
use super::types::{Category, promote_types, require_indices};
use crate::{TensorDesc, TensorView};

kernel_params! {
    struct ValueParams<'a> {
        storage: Slice<'a>,
        offset: usize,
        stride: usize,
        len: usize,
        value: Dyn,
        right: u32,
        place: SliceMut<'a>,
    }
}

/// The options of [`searchsorted`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SearchSorted<'a> {
    right: bool,
    out_int32: bool,
    sorter: Option<TensorView<'a>>,
}

impl<'a> SearchSorted<'a> {
    /// Finds the place before equal elements, as an `i64`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to find the place after equal elements instead.
    pub fn right(self, right: bool) -> Self {
        Self { right, ..self }
    }

    /// Whether to give `i32` instead.
    pub fn out_int32(self, out_int32: bool) -> Self {
        Self { out_int32, ..self }
    }

    /// The indices that sort the sequence along its last dimension, if it is not sorted itself. For
    /// one that is out of range, the stream's next wait returns [`Error::Fault`].
    pub fn sorter(self, sorter: impl Into<Option<TensorView<'a>>>) -> Self {
        Self { sorter: sorter.into(), ..self }
    }

    fn index_type(&self) -> DType {
        if self.out_int32 { DType::I32 } else { DType::I64 }
    }
}

/// For each of `values`, the index at which it would keep its row of `sequence` in order.
///
/// The sequence is ascending along its last dimension, with NaNs last. Either it has only that one,
/// or the two operands differ in no other size. Both are [promoted](promote_types) to one type, but
/// a value without dimensions counts only if it is of a higher kind: bool, integer or float.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (rows, values) = (stream.upload(&[1u8, 3, 5, 2, 4, 6])?, stream.upload(&[3.0f32, 4.5])?);
/// let rows = TensorView::row_major(&rows, &[2, 3])?;
/// let values = TensorView::row_major(&values, &[2, 1])?;
/// let places = ops::searchsorted(&rows, &values, ops::SearchSorted::new(), &stream)?;
/// assert_eq!(places.to_vec::<i64>()?, [1, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn searchsorted<A: Allocate>(
    sequence: &TensorView<'_>,
    values: &TensorView<'_>,
    options: SearchSorted<'_>,
    out: &A,
) -> Result<A::Tensor> {
    let (stream, dtype) = (sequence.stream(), common_type(sequence.desc(), values.desc())?);
    stream.require_same(values.stream(), "the values")?;
    let (row_count, row_len) = rows(sequence.desc(), values.desc())?;
    if let Some(sorter) = &options.sorter {
        require_indices("the sorter", sorter, sequence)?;
        if sorter.desc().sizes() != sequence.desc().sizes() {
            let (sorter, sequence) = (sorter.desc(), sequence.desc());
            return Err(Error::Invalid(format!(
                "the sorter ({sorter}) must have the sizes of the sequence ({sequence})"
            )));
        }
    }
    let mut places = result(out, stream, options.index_type(), values.desc().sizes())?;
    if values.desc().is_empty() {
        return Ok(places);
    }

    let mut sorted = Dense::cast(sequence, dtype)?;
    if let Some(sorter) = &options.sorter {
        let order = index_all_rows(sorter, row_len, row_len)?;
        sorted = Dense::Copied(prims::gather(sorted.as_slice(), &order)?);
    }
    let search = if options.right { Search::upper_bound() } else { Search::lower_bound() };
    search.row_count(row_count).run_into(sorted, Dense::cast(values, dtype)?, &mut places)?;
    Ok(places)
}

/// Like [`searchsorted`] for a value without dimensions, which need not be on the device.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let sequence = stream.upload(&[1.0f32, 3.0, 5.0])?;
/// let sequence = TensorView::row_major(&sequence, &[3])?;
/// let place = ops::searchsorted_value(&sequence, 4.5f32.into(), ops::SearchSorted::new(), &stream)?;
/// assert_eq!(place.to_vec::<i64>()?, [2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn searchsorted_value<A: Allocate>(
    sequence: &TensorView<'_>,
    value: Dyn,
    options: SearchSorted<'_>,
    out: &A,
) -> Result<A::Tensor> {
    let (stream, desc) = (sequence.stream(), sequence.desc());
    let value_desc = TensorDesc::row_major(value.dtype(), &[])?;
    let (dtype, (_, len)) = (common_type(desc, &value_desc)?, rows(desc, &value_desc)?);
    if options.sorter.is_some() || dtype != value.dtype() || dtype == DType::Bool {
        let mut values = stream.allocate(value.dtype(), &[])?;
        prims::fill(&mut values, value)?;
        return searchsorted(sequence, &values.view(), options, out);
    }

    let (element, index) = (cast_name("the sequence", desc.dtype())?, options.index_type());
    if index == DType::I32 && i32::try_from(len).is_err() {
        return Err(Error::Invalid(format!("places in {desc} do not fit i32; ask for i64")));
    }
    let mut place = result(out, stream, index, &[])?;
    let name = format!("ww::SearchValue<{element}, {}, {}>", dtype.cpp_name(), index.cpp_name());
    // SAFETY: the view lies in its storage, and the result is checked below.
    let kernel = unsafe { kernels::load(stream, "search.cu", name) }?;
    let params = ValueParams {
        storage: sequence.storage(),
        offset: desc.offset(),
        stride: desc.strides()[0],
        len,
        value,
        right: options.right.into(),
        place: place.as_slice_mut(),
    };
    require_result(params.place.as_slice(), stream, index, 1)?;
    kernel.launch(stream, Work::tiles(1), params)?;
    Ok(place)
}

fn common_type(sequence: &TensorDesc, values: &TensorDesc) -> Result<DType> {
    let is_outranked = Category::of("the sequence", sequence.dtype())?
        >= Category::of("the values", values.dtype())?;
    if values.rank() == 0 && is_outranked {
        return Ok(sequence.dtype());
    }
    promote_types(sequence.dtype(), values.dtype())
}

/// The number and the length of the sequence's rows, if `values` suit them.
fn rows(sequence: &TensorDesc, values: &TensorDesc) -> Result<(usize, usize)> {
    let leading_of_values = values.sizes().split_last().map(|(_, leading)| leading);
    match sequence.sizes().split_last() {
        Some((&len, leading)) if leading.is_empty() || Some(leading) == leading_of_values => {
            Ok((product(leading), len))
        }
        _ => Err(Error::Invalid(format!(
            "the sequence ({sequence}) must have one dimension, or the sizes of the values \
             ({values}) in all but its last"
        ))),
    }
}
