//! The calls that are timed, each with its operands, its peer and a reference.

use anyhow::Result;
use warpwave::prims::{self, Merge, Scan, Sort, op, pred};
use warpwave::{Buffer, DType, Element, Kind, MemoryKind, Slice, Stream};

use crate::data::{Distribution, Pattern};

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
        Ok(Sort::new().run_into(&inputs[0], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        format!("sort_keys_{}", self.0.dtype())
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        sorted_by_first(inputs)
    }
}

/// Sorts keys with uniform values, which are `u64` for keys of 8 bytes and else `u32`.
pub struct SortPairs(pub Distribution);

// SAFETY: the entry is named after the type of the keys, and takes such values, one for each key.
unsafe impl Algorithm for SortPairs {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let value = if self.0.dtype().bits() == 64 { DType::U64 } else { DType::U32 };
        let values = Distribution::uniform(value).generate(stream, len, 2)?;
        Ok(vec![self.0.generate(stream, len, 1)?, values])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let [keys, values] = outputs.get_disjoint_mut([0, 1])?;
        Ok(Sort::new().run_pairs_into(&inputs[0], &inputs[1], keys, values)?)
    }

    fn peer(&self) -> String {
        format!("sort_pairs_{}", self.0.dtype())
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        sorted_by_first(inputs)
    }
}

/// Sorts the `u32` indices of keys of up to 4 bytes. The peer sorts them as values.
pub struct Argsort(pub Distribution);

// SAFETY: as for `SortPairs`.
unsafe impl Algorithm for Argsort {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let mut indices = stream.alloc::<u32>(len)?;
        prims::sequence(&mut indices, 0, 1)?;
        Ok(vec![self.0.generate(stream, len, 1)?, indices.erase()])
    }

    fn result<'a>(&self, outputs: &'a [Buffer]) -> Result<Vec<Slice<'a>>> {
        Ok(vec![outputs[1].as_slice()])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(Sort::new().argsort_into(&inputs[0], &mut outputs[1])?)
    }

    fn peer(&self) -> String {
        SortPairs(self.0).peer()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        sorted_by_first(inputs)
    }
}

/// Sums `f32` or unsigned integers.
pub struct Sum(pub DType);

// SAFETY: the entry is named after the type of its items, and of their one sum.
unsafe impl Algorithm for Sum {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let is_float = self.0 == DType::F32;
        let items = if is_float { Distribution::Summands } else { Distribution::uniform(self.0) };
        Ok(vec![items.generate(stream, len, 1)?])
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        Ok(vec![Buffer::new(inputs[0].stream(), self.0, 1, MemoryKind::Device)?])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(prims::reduce_into(&inputs[0], op::Sum, &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        format!("sum_{}", self.0)
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        Ok(vec![upload_bits(&inputs[0], running_sums(&inputs[0])?.last().copied())?])
    }
}

/// Makes the inclusive running sums of `f32` or unsigned integers.
pub struct InclusiveSum(pub DType);

// SAFETY: the entry is named after the type of its items, and writes as many as it reads.
unsafe impl Algorithm for InclusiveSum {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        Sum(self.0).inputs(stream, len)
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(Scan::inclusive(op::Sum).run_into(&inputs[0], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        format!("inclusive_sum_{}", self.0)
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        Ok(vec![upload_bits(&inputs[0], running_sums(&inputs[0])?)?])
    }
}

/// Keeps uniform items by byte flags.
pub struct SelectFlagged {
    /// The unsigned type of the items.
    pub items: DType,
    /// One item in this many is kept, at random.
    pub one_in: u32,
}

// SAFETY: there is a flag for each item, room for all items, and a `u64` for the count.
unsafe impl Algorithm for SelectFlagged {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let items = Distribution::uniform(self.items).generate(stream, len, 1)?;
        let flags = Distribution::patterned(DType::U8, Pattern::Flags(self.one_in));
        Ok(vec![items, flags.generate(stream, len, 2)?])
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let count = inputs[0].stream().alloc::<u64>(1)?;
        Ok(vec![Buffer::like(&inputs[0], self.items)?, count.erase()])
    }

    fn result<'a>(&self, outputs: &'a [Buffer]) -> Result<Vec<Slice<'a>>> {
        let count = usize::try_from(download::<u64>(&outputs[1])?[0])?;
        Ok(vec![outputs[1].as_slice(), outputs[0].slice(..count)?])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let [kept, count] = outputs.get_disjoint_mut([0, 1])?;
        let flags = inputs[1].as_slice().typed::<u8>()?;
        let mut count = count.as_slice_mut().typed::<u64>()?;
        Ok(prims::select_into(&inputs[0], pred::flags(flags), kept, &mut count)?)
    }

    fn peer(&self) -> String {
        format!("select_flagged_{}", self.items)
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let flagged = download_bits(&inputs[0])?.into_iter().zip(download::<u8>(&inputs[1])?);
        let kept: Vec<_> = flagged.filter(|&(_, flag)| flag != 0).map(|(item, _)| item).collect();
        let count = upload(&inputs[0], &[kept.len() as u64])?;
        Ok(vec![upload_bits(&inputs[0], kept)?, count])
    }
}

/// Merges two equally long runs of unsigned keys.
pub struct MergeKeys(pub Distribution);

// SAFETY: the entry is named after the type of all three, and the output is as long as both inputs.
unsafe impl Algorithm for MergeKeys {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let run = |seed| {
            let mut keys = self.0.generate(stream, len / 2, seed)?;
            prims::sort(&mut keys)?;
            Ok(keys)
        };
        (1..=2).map(run).collect()
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let len = inputs.iter().map(Buffer::capacity).sum();
        Ok(vec![Buffer::new(inputs[0].stream(), self.0.dtype(), len, MemoryKind::Device)?])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(Merge::new().run_into(&inputs[0], &inputs[1], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        format!("merge_keys_{}", self.0.dtype())
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let mut keys = [download_bits(&inputs[0])?, download_bits(&inputs[1])?].concat();
        keys.sort();
        Ok(vec![upload_bits(&inputs[0], keys)?])
    }
}

/// Counts unsigned samples of at most 24 bits in 256 even bins.
pub struct Histogram(pub DType, pub Pattern);

impl Histogram {
    fn bits(&self) -> u32 {
        self.0.bits().min(24)
    }
}

// SAFETY: the entry is named after the type of its samples, and writes 256 `u32`.
unsafe impl Algorithm for Histogram {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        Ok(vec![Distribution::Patterned(self.0, self.bits(), self.1).generate(stream, len, 1)?])
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        Ok(vec![inputs[0].stream().alloc::<u32>(256)?.erase()])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let histogram = prims::Histogram::new(prims::Bins::even(256, 0..1 << self.bits()));
        Ok(histogram.run_into(&inputs[0], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        format!("histogram_{}", self.0)
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let mut counts = [0u32; 256];
        for sample in download_bits(&inputs[0])? {
            counts[usize::try_from(sample >> (self.bits() - 8))?] += 1;
        }
        Ok(vec![upload(&inputs[0], &counts)?])
    }
}

/// The columns in the stable order of the first.
fn sorted_by_first(columns: &[Buffer]) -> Result<Vec<Buffer>> {
    let rows = sorting_order(&columns[0])?;
    let gather = |column| {
        let items = download_bits(column)?;
        upload_bits(column, rows.iter().map(|&row| items[row]))
    };
    columns.iter().map(gather).collect()
}

/// The indices that sort unsigned keys, or floats that are neither NaN nor zero.
pub(crate) fn sorting_order(keys: &Buffer) -> Result<Vec<usize>> {
    let (bits, sign) = (download_bits(keys)?, 1 << (keys.dtype().bits() - 1));
    let is_float = keys.dtype().kind() == Kind::Float;
    let mut rows: Vec<_> = (0..bits.len()).collect();
    rows.sort_by_key(|&row| match i128::from(bits[row]) {
        negative if is_float && negative >= sign => sign - negative,
        positive => positive,
    });
    Ok(rows)
}

/// The bits of the sums. Those of integers are yet to be cut to the items' width.
fn running_sums(items: &Buffer) -> Result<Vec<u64>> {
    let (mut float_sum, mut sum) = (0.0, 0u64);
    if items.dtype() == DType::F32 {
        // Sums of `Summands` are exact.
        let add = |item| {
            float_sum += item;
            f32::to_bits(float_sum).into()
        };
        return Ok(download::<f32>(items)?.into_iter().map(add).collect());
    }
    let add = |item| {
        sum = sum.wrapping_add(item);
        sum
    };
    Ok(download_bits(items)?.into_iter().map(add).collect())
}

/// The bits of each item of up to 8 bytes.
pub(crate) fn download_bits(buffer: &Buffer) -> Result<Vec<u64>> {
    let bits_of =
        |item: &[u8]| item.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let size = buffer.dtype().container_bytes() as usize;
    Ok(buffer.as_slice().to_bytes()?.chunks(size).map(bits_of).collect())
}

/// Items of the type of `model`, from the low bits of each number.
pub(crate) fn upload_bits(model: &Buffer, items: impl IntoIterator<Item = u64>) -> Result<Buffer> {
    let size = model.dtype().container_bytes() as usize;
    let bytes_of = |bits: u64| bits.to_le_bytes().into_iter().take(size);
    let bytes: Vec<_> = items.into_iter().flat_map(bytes_of).collect();
    Ok(model.stream().upload_bytes(model.dtype(), &bytes)?)
}

pub(crate) fn download<T: Element>(buffer: &Buffer) -> Result<Vec<T>> {
    Ok(buffer.as_slice().typed()?.to_vec()?)
}

pub(crate) fn upload<T: Element>(beside: &Buffer, items: &[T]) -> Result<Buffer> {
    Ok(beside.stream().upload(items)?.erase())
}
