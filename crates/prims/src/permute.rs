//! Moving items by index: gather and scatter.

use gpu_core::{Error, Item, Kind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, FaultFlag, Slice, SliceMut, kernel_params};

use crate::kernels::{self, moved_as};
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
    mut output: impl AsSliceMut<T>,
) -> Result<()> {
    let (input, indices) = (input.as_slice().erase(), indices.as_slice().erase());
    run(Direction::Gather, input, indices, output.as_slice_mut().erase())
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
    mut output: impl AsSliceMut<T>,
) -> Result<()> {
    let (input, indices) = (input.as_slice().erase(), indices.as_slice().erase());
    run(Direction::Scatter, input, indices, output.as_slice_mut().erase())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Gather,
    Scatter,
}

kernel_params! {
    struct PermuteParams<'a> {
        input: Slice<'a>,
        indices: Slice<'a>,
        output: SliceMut<'a>,
        item_words: u32,
        greatest_index: u64,
        fault: FaultFlag,
    }
}

fn run(
    direction: Direction,
    input: Slice<'_>,
    indices: Slice<'_>,
    output: SliceMut<'_>,
) -> Result<()> {
    let (stream, len, index) = (input.stream(), indices.capacity(), indices.dtype());
    stream.require_same(indices.stream(), "the indices")?;
    stream.require_same(output.stream(), "the output")?;
    output.dtype().require("the output", input.dtype())?;
    match direction {
        Direction::Gather => output.as_slice().require("the output", stream, len)?,
        Direction::Scatter => indices.require("the indices", stream, input.capacity())?,
    }
    let greatest_index = match index.kind() {
        Kind::Unsigned => u64::MAX,
        Kind::Signed => (1 << (index.bits() - 1)) - 1,
        _ => {
            let expected = "an integer";
            return Err(Error::wrong_type("the indices", index, expected));
        }
    };
    if len == 0 {
        return Ok(());
    }

    let item_bytes = input.dtype().container_bytes();
    let all_aligned =
        u64::from(item_bytes | WIDEST_ACCESS) | input.address().0 | output.address().0;
    let word_bytes = 1u32 << all_aligned.trailing_zeros();
    let item_words = item_bytes / word_bytes;
    let (gathers, index) = (direction == Direction::Gather, moved_as(Some(index)));
    let name = format!("ww::Permute<{gathers}, {word_bytes}, {index}, {}>", PERMUTE.items);
    // SAFETY: the types and capacities are checked above, and the kernel checks each index.
    let kernel = unsafe { kernels::load(stream, "permute.cu", name, PERMUTE) }?;
    let fault = FaultFlag;
    let params = PermuteParams { input, indices, output, item_words, greatest_index, fault };
    kernel.launch(stream, PERMUTE.work(len * item_words as usize), params)
}
