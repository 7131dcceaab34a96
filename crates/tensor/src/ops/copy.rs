//! Copies to row-major order, with a cast.

use gpu_core::{DType, Error, Result, Work};
use runtime::{AsSlice, AsSliceMut, Slice, SliceMut, kernel_params};

use super::allocate::{Allocate, result};
use super::dims;
use super::kernels::{self, THREADS};
use super::types::{Category, wrong_type};
use crate::view::require_output;
use crate::{TensorDesc, TensorView};

/// A row-major copy of `x`, as `dtype` if that is given.
///
/// Casts are those of `Tensor.to`: floats round to the nearest, integers wrap, a float becomes its
/// integer part, and anything but zero is true. Without a cast, the 8-bit floats work too.
///
/// ```
/// # use warpwave::{DType, tensor::{TensorView, ops}};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[1u8, 2, 3, 4, 5, 6])?;
/// let matrix = TensorView::row_major(&items, &[2, 3])?;
/// let transposed = matrix.permute(&[1, 0])?;
/// let copy = ops::contiguous(&transposed, Some(DType::I32), &stream)?;
/// assert_eq!(copy.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn contiguous<A: Allocate>(
    x: &TensorView<'_>,
    dtype: Option<DType>,
    out: &A,
) -> Result<A::Tensor> {
    copy(x, &[], dtype.unwrap_or(x.desc().dtype()), out)
}

/// A row-major copy of `x` in which `dims` run backwards.
///
/// That also copies an array with negative strides: view it from its lowest address with their
/// magnitudes, and flip their dimensions.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// assert_eq!(ops::flip(&x, &[1], &stream)?.to_vec::<i32>()?, [2, 1, 3, 4, 5, 0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn flip<A: Allocate>(x: &TensorView<'_>, dims: &[isize], out: &A) -> Result<A::Tensor> {
    copy(x, &dims::named(x.desc(), dims)?, x.desc().dtype(), out)
}

fn copy<A: Allocate>(
    x: &TensorView<'_>,
    is_flipped: &[bool],
    dtype: DType,
    out: &A,
) -> Result<A::Tensor> {
    cpp_types(x.desc().dtype(), dtype)?;
    let mut copy = result(out, x.stream(), dtype, x.desc().sizes())?;
    copy_into(x, is_flipped, copy.as_slice_mut())?;
    Ok(copy)
}

/// The elements that a thread moves at a time.
const ITEMS: u32 = 8;
const TILE_BITS: u32 = (ITEMS * THREADS).ilog2();
/// A tile is this wide unless the tensor is too narrow or too flat.
const USUAL_WIDTH_BITS: u32 = 6;
const LONGEST_SIDE_BITS: u32 = 9;

/// As in `copy.cu`. More would take over 2^32 elements in dimensions of size 2.
const MOST_DIMS: usize = 32;

kernel_params! {
    /// `ww::CopyDims`.
    pub(super) struct Dims {
        len: usize,
        rank: usize,
        dims: [u64; 3 * MOST_DIMS],
    }
}

kernel_params! {
    struct CopyParams<'a> {
        input: Slice<'a>,
        output: SliceMut<'a>,
        offset: usize,
        height_bits: u32,
        width_bits: u32,
        rows: Dims,
        columns: Dims,
    }
}

/// Writes the elements of `x` to `output` in row-major order, as its type. `is_flipped` says which
/// dimensions run backwards, and may be empty.
pub(super) fn copy_into(
    x: &TensorView<'_>,
    is_flipped: &[bool],
    output: SliceMut<'_>,
) -> Result<()> {
    let (stream, desc) = (x.stream(), x.desc());
    let (from, to) = cpp_types(desc.dtype(), output.dtype())?;
    require_output(output.as_slice(), stream, desc.elements())?;
    if desc.is_empty() {
        return Ok(());
    }

    let (offset, mut columns) = runs(desc, is_flipped);
    let mut rows = columns.split_off(column_rank(&columns));
    rows.sort_by_key(Run::pace);
    let (rows, columns) = (pack(desc, &rows)?, pack(desc, &columns)?);
    let (height_bits, width_bits) = tile_bits(rows.len, columns.len);
    let tiles = rows.len.div_ceil(1 << height_bits) * columns.len.div_ceil(1 << width_bits);

    let name = format!("ww::StridedCopy<{from}, {to}, {ITEMS}, {}>", 1 << LONGEST_SIDE_BITS);
    // SAFETY: the view lies in its storage, the runs name its elements and no others, and the output
    // has one item for each.
    let kernel = unsafe { kernels::load(stream, "copy.cu", name) }?;
    let input = x.storage();
    let params = CopyParams { input, output, offset, height_bits, width_bits, rows, columns };
    kernel.launch(stream, Work::tiles(tiles as u64), params)
}

/// The types of the kernel. Copies without a cast share one for each size.
fn cpp_types(from: DType, to: DType) -> Result<(&'static str, &'static str)> {
    if from == to {
        let moved = from.unsigned().map(|moved| (moved.cpp_name(), moved.cpp_name()));
        return moved.ok_or_else(|| wrong_type("the input", from, "one of whole bytes; unpack it"));
    }
    Ok((cast_name("the input", from)?, cast_name("the result", to)?))
}

/// `dtype` as `ww::cast_element` takes it.
pub(super) fn cast_name(operand: &'static str, dtype: DType) -> Result<&'static str> {
    match Category::of(operand, dtype)? {
        Category::Bool => Ok("ww::BoolByte"),
        _ => Ok(dtype.cpp_name()),
    }
}

/// Neighbouring dimensions whose elements are evenly spaced in the input.
#[derive(Clone, Copy)]
struct Run {
    size: usize,
    input_stride: isize,
    output_stride: usize,
}

impl Run {
    /// Less is faster. A broadcast run has no order in memory, and comes last.
    fn pace(&self) -> usize {
        self.input_stride.unsigned_abs().wrapping_sub(1)
    }
}

/// The index of the first element to copy, and the runs from the output's fastest. The tensor has
/// elements, so it spans under 2^62 of them and nothing overflows.
fn runs(desc: &TensorDesc, is_flipped: &[bool]) -> (usize, Vec<Run>) {
    let (mut offset, mut output_stride) = (desc.offset(), 1);
    let mut runs: Vec<Run> = Vec::new();
    for dim in (0..desc.rank()).rev().filter(|&dim| desc.sizes()[dim] > 1) {
        let (size, stride) = (desc.sizes()[dim], desc.strides()[dim]);
        let mut input_stride = stride.cast_signed();
        if is_flipped.get(dim) == Some(&true) {
            offset += (size - 1) * stride;
            input_stride = -input_stride;
        }
        match runs.last_mut() {
            Some(run) if run.input_stride * run.size.cast_signed() == input_stride => {
                run.size *= size;
            }
            _ => runs.push(Run { size, input_stride, output_stride }),
        }
        output_stride *= size;
    }
    (offset, runs)
}

/// How many of `runs` make the columns: enough for a tile's width, short of the input's fastest. If
/// that is also the output's fastest, nothing is transposed and all of them do.
fn column_rank(runs: &[Run]) -> usize {
    match (0..runs.len()).min_by_key(|&run| runs[run].pace()) {
        None | Some(0) => runs.len(),
        Some(fastest) => {
            let is_wide = |&run: &usize| runs[run].output_stride >> LONGEST_SIDE_BITS > 0;
            (1..fastest).find(is_wide).unwrap_or(fastest)
        }
    }
}

/// The logarithms of a tile's height and width.
fn tile_bits(rows: usize, columns: usize) -> (u32, u32) {
    if rows == 1 {
        return (0, TILE_BITS);
    }
    let needed = |len: usize| len.min(1 << LONGEST_SIDE_BITS).next_power_of_two().ilog2();
    let width_bits = (TILE_BITS - needed(rows)).max(USUAL_WIDTH_BITS).min(needed(columns));
    ((TILE_BITS - width_bits).min(needed(rows)), width_bits)
}

/// Where each element of `desc` is, from its offset on and in row-major order. It must have some.
pub(super) fn places(desc: &TensorDesc) -> Result<Dims> {
    pack(desc, &runs(desc, &[]).1)
}

fn pack(desc: &TensorDesc, runs: &[Run]) -> Result<Dims> {
    if runs.len() > MOST_DIMS {
        return Err(Error::Invalid(format!(
            "{desc} has more than {MOST_DIMS} dimensions that cannot be merged; copy it in parts"
        )));
    }
    let mut dims = [0; 3 * MOST_DIMS];
    for (words, run) in dims.chunks_mut(3).zip(runs) {
        let fields = [run.size, run.input_stride.cast_unsigned(), run.output_stride];
        words.copy_from_slice(&fields.map(|field| field as u64));
    }
    Ok(Dims { len: runs.iter().map(|run| run.size).product(), rank: runs.len(), dims })
}
