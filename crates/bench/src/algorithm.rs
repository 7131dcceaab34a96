//! The calls that are timed, each with its operands, its peer and a reference.

use anyhow::{Result, bail};
use warpwave::prims::{self, Merge, Scan, Sort, op, pred};
use warpwave::{Buffer, DType, Element, MemoryKind, Slice, Stream};

use crate::data::Distribution;

/// One kind of call. Its operands are untyped, so one harness serves all.
///
/// # Safety
///
/// The operands must be what the entry [`peer`](Self::peer) of `peers/cub.cu` takes.
pub unsafe trait Algorithm: Sync {
    /// Makes the inputs of a problem with `len` items.
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>>;

    /// Allocates the outputs. By default there is one like each input.
    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        inputs.iter().map(|input| Ok(Buffer::like(input, input.dtype())?)).collect()
    }

    /// The parts of the outputs that hold the result.
    fn result<'a>(&self, outputs: &'a [Buffer]) -> Result<Vec<Slice<'a>>> {
        Ok(outputs.iter().map(Buffer::as_slice).collect())
    }

    /// Puts a peer's outputs in the order of ours, if it leaves that open. This is not timed.
    fn order_peers(&self, _outputs: &mut [Buffer]) -> Result<()> {
        Ok(())
    }

    /// Queues warpwave's call.
    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()>;

    /// The name of the peers' entry.
    fn peer(&self) -> String;

    /// Computes the outputs on the host, and uploads them.
    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>>;
}

/// Sorts keys alone.
pub struct SortKeys(pub Distribution);

// SAFETY: the entry is named after the type of its input and output.
unsafe impl Algorithm for SortKeys {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        Ok(vec![self.0.generate(stream, len, 1)?])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(Sort::new().keys_into(&inputs[0], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        format!("sort_keys_{}", self.0.dtype())
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        sorted_by_first(inputs)
    }
}

/// Sorts uniform keys of an unsigned type, with values of the same.
pub struct SortPairs(pub DType);

// SAFETY: the entry is named after the type of all four operands, which have one length.
unsafe impl Algorithm for SortPairs {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        (1..=2).map(|seed| Distribution::uniform(self.0).generate(stream, len, seed)).collect()
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let [keys, values] = outputs.get_disjoint_mut([0, 1])?;
        Ok(Sort::new().pairs_into(&inputs[0], &inputs[1], keys, values)?)
    }

    fn peer(&self) -> String {
        format!("sort_pairs_{}", self.0)
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        sorted_by_first(inputs)
    }
}

/// Sums `f32`.
pub struct Sum;

// SAFETY: the entry sums `f32` into one.
unsafe impl Algorithm for Sum {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        Ok(vec![Distribution::Summands.generate(stream, len, 1)?])
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        Ok(vec![inputs[0].stream().alloc::<f32>(1)?.erase()])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(prims::reduce_into(&inputs[0], op::Sum, &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        "sum_f32".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let sum = running_sums(&inputs[0])?.last().unwrap_or(0.0);
        Ok(vec![upload(&inputs[0], &[sum])?])
    }
}

/// Makes the inclusive running sums of `f32`.
pub struct InclusiveSum;

// SAFETY: the entry writes as many `f32` as it reads.
unsafe impl Algorithm for InclusiveSum {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        Sum.inputs(stream, len)
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(Scan::inclusive(op::Sum).run_into(&inputs[0], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        "inclusive_sum_f32".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        Ok(vec![upload(&inputs[0], &running_sums(&inputs[0])?.collect::<Vec<_>>())?])
    }
}

/// Keeps a random half of `u32` items, by byte flags.
pub struct SelectFlagged;

// SAFETY: there is a flag for each item, room for all items, and a `u64` for the count.
unsafe impl Algorithm for SelectFlagged {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let items = Distribution::uniform(DType::U32).generate(stream, len, 1)?;
        Ok(vec![items, Distribution::Uniform(DType::U8, 1).generate(stream, len, 2)?])
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let count = inputs[0].stream().alloc::<u64>(1)?;
        Ok(vec![Buffer::like(&inputs[0], DType::U32)?, count.erase()])
    }

    fn result<'a>(&self, outputs: &'a [Buffer]) -> Result<Vec<Slice<'a>>> {
        let count = usize::try_from(download::<u64>(&outputs[1])?[0])?;
        Ok(vec![outputs[1].as_slice(), outputs[0].slice(..count)?])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let [kept, count] = outputs.get_disjoint_mut([0, 1])?;
        let flags = inputs[1].as_slice().typed::<u8>()?;
        let mut count = count.as_slice_mut().typed::<u64>()?;
        Ok(prims::select_into(&inputs[0], pred::flags(&flags), kept, &mut count)?)
    }

    fn peer(&self) -> String {
        "select_flagged_u32".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let flagged = download::<u32>(&inputs[0])?.into_iter().zip(download::<u8>(&inputs[1])?);
        let kept: Vec<_> = flagged.filter(|&(_, flag)| flag != 0).map(|(item, _)| item).collect();
        Ok(vec![upload(&inputs[0], &kept)?, upload(&inputs[0], &[kept.len() as u64])?])
    }
}

/// Merges two equally long runs of uniform `u32` keys.
pub struct MergeKeys;

// SAFETY: all are `u32`, and the output is as long as both inputs.
unsafe impl Algorithm for MergeKeys {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let run = |seed| {
            let mut keys = Distribution::uniform(DType::U32).generate(stream, len / 2, seed)?;
            prims::sort(&mut keys)?;
            Ok(keys)
        };
        (1..=2).map(run).collect()
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let len = inputs.iter().map(Buffer::capacity).sum();
        Ok(vec![Buffer::new(inputs[0].stream(), DType::U32, len, MemoryKind::Device)?])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(Merge::new().keys_into(&inputs[0], &inputs[1], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        "merge_keys_u32".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let mut keys = [download::<u32>(&inputs[0])?, download(&inputs[1])?].concat();
        keys.sort();
        Ok(vec![upload(&inputs[0], &keys)?])
    }
}

/// Counts uniform bytes in 256 bins.
pub struct ByteHistogram;

// SAFETY: the entry reads bytes, and writes 256 `u32`.
unsafe impl Algorithm for ByteHistogram {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        Ok(vec![Distribution::uniform(DType::U8).generate(stream, len, 1)?])
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        Ok(vec![inputs[0].stream().alloc::<u32>(256)?.erase()])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let histogram = prims::Histogram::new(prims::Bins::even(256, 0..256));
        Ok(histogram.run_into(&inputs[0], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        "histogram_u8".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let mut counts = [0u32; 256];
        download::<u8>(&inputs[0])?.into_iter().for_each(|byte| counts[usize::from(byte)] += 1);
        Ok(vec![upload(&inputs[0], &counts)?])
    }
}

/// The columns, which have one type, in the stable order of the first.
fn sorted_by_first(columns: &[Buffer]) -> Result<Vec<Buffer>> {
    fn sorted<T: Element + PartialOrd>(columns: &[Buffer]) -> Result<Vec<Buffer>> {
        let mut rows: Vec<_> = download::<T>(&columns[0])?.into_iter().zip(0usize..).collect();
        rows.sort_unstable_by(|a, b| a.partial_cmp(b).expect("no distribution has NaNs"));
        let gather = |column| {
            let items = download::<T>(column)?;
            upload(column, &rows.iter().map(|&(_, row)| items[row]).collect::<Vec<_>>())
        };
        columns.iter().map(gather).collect()
    }
    match columns[0].dtype() {
        DType::U32 => sorted::<u32>(columns),
        DType::U64 => sorted::<u64>(columns),
        DType::F32 => sorted::<f32>(columns),
        other => bail!("there is no reference sort of {other}"),
    }
}

#[expect(clippy::cast_possible_truncation, reason = "sums of `Summands` are exact in f32")]
fn running_sums(items: &Buffer) -> Result<impl Iterator<Item = f32>> {
    Ok(download::<f32>(items)?.into_iter().scan(0.0, |sum, item| {
        *sum += f64::from(item);
        Some(*sum as f32)
    }))
}

pub(crate) fn download<T: Element>(buffer: &Buffer) -> Result<Vec<T>> {
    Ok(buffer.as_slice().typed()?.to_vec()?)
}

pub(crate) fn upload<T: Element>(beside: &Buffer, items: &[T]) -> Result<Buffer> {
    Ok(beside.stream().upload(items)?.erase())
}
