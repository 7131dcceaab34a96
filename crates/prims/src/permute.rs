//! Moving items by index: gather and scatter.

use gpu_core::{Error, Item, Kind, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, FaultFlag, Slice, SliceMut, kernel_params};

use crate::kernels::{self, moved_as};
use crate::result_len::ResultLen;
use crate::segments::Segments;
use crate::tuning::compact::WIDEST_ACCESS;
use crate::tuning::lookup::PERMUTE;

/// The items `input[indices[0]]`, `input[indices[1]]` and so on, with the length of `indices`.
///
/// Items are of any type, and indices of any integer type. An index that is negative, or not below
/// the input's length, is skipped, and the stream's next wait returns an error. There is no scratch.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (items, indices) = (stream.upload(&[1.5f32, 2.5, 3.5])?, stream.upload(&[2u8, 2, 0])?);
/// assert_eq!(warpwave::prims::gather(&items, &indices)?.to_vec()?, [3.5, 3.5, 1.5]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn gather<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    indices: impl AsSlice<Index>,
) -> Result<Buffer<T>> {
    let mut output = Buffer::like(&indices, input.as_slice().dtype())?;
    gather_into(input, indices, &mut output)?;
    Ok(output)
}

/// Like [`gather`], into `output`, which has the capacity of `indices`. Where an index is skipped,
/// the output keeps its item.
pub fn gather_into<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    indices: impl AsSlice<Index>,
    output: impl AsSliceMut<T>,
) -> Result<()> {
    gather_rows_into(input, 1, indices, output)
}

/// Like [`gather`], for whole rows of `row_len` items: `indices` name rows of `input`.
///
/// `row_len` must divide the input's capacity, and a row must have under 2 GiB. A row that the input's
/// length cuts short is out of range. The result has `row_len` items for each index.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (table, ids) = (stream.upload(&[1.0f32, 1.5, 2.0, 2.5])?, stream.upload(&[1u32, 1, 0])?);
/// let rows = warpwave::prims::gather_rows(&table, 2, &ids)?;
/// assert_eq!(rows.to_vec()?, [2.0, 2.5, 2.0, 2.5, 1.0, 1.5]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn gather_rows<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    row_len: usize,
    indices: impl AsSlice<Index>,
) -> Result<Buffer<T>> {
    let (input, indices) = (input.as_slice().erase(), indices.as_slice().erase());
    Segments::Rows(row_len).check(input)?;
    let (stream, capacity) = (input.stream(), indices.capacity().saturating_mul(row_len));
    let mut output = Buffer::new(stream, input.dtype(), capacity, MemoryKind::Device)?;
    let mut len = ResultLen::new(stream, indices.has_device_len() && capacity > 0)?;
    run(Direction::Gather(len.place()), input, row_len, indices, output.as_slice_mut())?;
    len.attach(output)?.typed()
}

/// Like [`gather_rows`], into `output`, which has room for exactly one row for each index. Where an
/// index is skipped, the output keeps its row.
pub fn gather_rows_into<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    row_len: usize,
    indices: impl AsSlice<Index>,
    mut output: impl AsSliceMut<T>,
) -> Result<()> {
    let (input, indices) = (input.as_slice().erase(), indices.as_slice().erase());
    run(Direction::Gather(None), input, row_len, indices, output.as_slice_mut().erase())
}

/// Writes each `input[i]` to `output[indices[i]]`, and leaves the other items of `output`.
///
/// Input and indices have one capacity, and the shorter of their lengths counts. An index that is
/// negative, or not below the output's capacity, is skipped, and the stream's next wait returns an
/// error. Where an index repeats, the output's item is unspecified, and may differ from run to run.
/// There is no scratch.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let mut output = stream.zeros::<u16>(4)?;
/// warpwave::prims::scatter(&stream.upload(&[7u16, 8])?, &stream.upload(&[3i64, 0])?, &mut output)?;
/// assert_eq!(output.to_vec()?, [8, 0, 0, 7]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn scatter<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    indices: impl AsSlice<Index>,
    output: impl AsSliceMut<T>,
) -> Result<()> {
    scatter_rows(input, 1, indices, output)
}

/// Like [`scatter`], for whole rows as in [`gather_rows`]: row `i` of `input` goes to row
/// `indices[i]` of `output`. `row_len` must divide both capacities.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (rows, places) = (stream.upload(&[1u8, 2, 3, 4])?, stream.upload(&[2u32, 0])?);
/// let mut output = stream.zeros(6)?;
/// warpwave::prims::scatter_rows(&rows, 2, &places, &mut output)?;
/// assert_eq!(output.to_vec()?, [3, 4, 0, 0, 1, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn scatter_rows<T: Item, Index: Item>(
    input: impl AsSlice<T>,
    row_len: usize,
    indices: impl AsSlice<Index>,
    mut output: impl AsSliceMut<T>,
) -> Result<()> {
    let (input, indices) = (input.as_slice().erase(), indices.as_slice().erase());
    run(Direction::Scatter, input, row_len, indices, output.as_slice_mut().erase())
}

/// The kernel counts a row's words, and a tile's beyond them, in 32 bits.
const MOST_ROW_BYTES: u32 = (1 << 31) - 1;

enum Direction<'a> {
    /// With the place for the output's length, if that is wanted.
    Gather(Option<SliceMut<'a, u64>>),
    Scatter,
}

kernel_params! {
    struct PermuteParams<'a> {
        input: Slice<'a>,
        indices: Slice<'a>,
        output: SliceMut<'a>,
        gathered_len: Option<SliceMut<'a, u64>>,
        row_len: usize,
        row_words: u32,
        greatest_index: u64,
        fault: FaultFlag,
    }
}

fn run(
    direction: Direction<'_>,
    input: Slice<'_>,
    row_len: usize,
    indices: Slice<'_>,
    output: SliceMut<'_>,
) -> Result<()> {
    let (stream, len, index) = (input.stream(), indices.capacity(), indices.dtype());
    stream.require_same(indices.stream(), "the indices")?;
    stream.require_same(output.stream(), "the output")?;
    output.dtype().require("the output", input.dtype())?;
    let input_rows = Segments::Rows(row_len).capacity(input)?;
    let (gathers, gathered_len) = match direction {
        Direction::Gather(gathered_len) => {
            output.as_slice().require("the output", stream, len.saturating_mul(row_len))?;
            (true, gathered_len)
        }
        Direction::Scatter => {
            Segments::Rows(row_len).check(output.as_slice())?;
            indices.require("the indices", stream, if row_len == 0 { len } else { input_rows })?;
            (false, None)
        }
    };
    let greatest_index = match index.kind() {
        Kind::Unsigned => u64::MAX,
        Kind::Signed => (1 << (index.bits() - 1)) - 1,
        _ => {
            let expected = "an integer";
            return Err(Error::wrong_type("the indices", index, expected));
        }
    };
    let row_bytes = row_len.checked_mul(input.dtype().container_bytes() as usize);
    let row_bytes = row_bytes.and_then(|bytes| u32::try_from(bytes).ok());
    let Some(row_bytes) = row_bytes.filter(|&bytes| bytes <= MOST_ROW_BYTES) else {
        return Err(Error::Invalid(format!(
            "a row of {row_len} items of {} has 2 GiB or more; use `copy_segments`",
            input.dtype()
        )));
    };
    if len == 0 || row_len == 0 {
        return Ok(());
    }

    let all_aligned = u64::from(row_bytes | WIDEST_ACCESS) | input.address().0 | output.address().0;
    let word_bytes = 1u32 << all_aligned.trailing_zeros();
    let (row_words, index) = (row_bytes / word_bytes, moved_as(Some(index)));
    let name = format!("ww::Permute<{gathers}, {word_bytes}, {index}, {}>", PERMUTE.items);
    // SAFETY: the types and capacities are checked above, and the kernel checks each index.
    let kernel = unsafe { kernels::load(stream, "permute.cu", name, PERMUTE) }?;
    let params = PermuteParams {
        input,
        indices,
        output,
        gathered_len,
        row_len,
        row_words,
        greatest_index,
        fault: FaultFlag,
    };
    kernel.launch(stream, PERMUTE.work(len * row_words as usize), params)
}
