//! Making and comparing data on the device.

use anyhow::{Result, bail, ensure};
use warpwave::kernel::{KernelSpec, Work, kernel_params};
use warpwave::{Buffer, DType, MemoryKind, Slice, SliceMut, Stream};

const THREADS: u32 = 256;

/// Random items of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Unsigned integers whose low bits, this many, are random.
    Uniform(DType, u32),
    /// Standard normal `f32`. None is zero, so no two that tie differ in their bits.
    Normal,
    /// The `f32` multiples of 1/64 from -1 to 1, which sum exactly in any order.
    ///
    /// A partial sum is exact while it is below 2^18. For 2^28 items that is 27 standard deviations
    /// away, so a sum that differs from the `f64` one at all is wrong, if only by one lost item.
    Summands,
    /// Unsigned integers with a pattern in their low bits, this many. Floats can only be normal.
    Patterned(DType, u32, Pattern),
}

/// The ways in which keys can be spread and ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Each value is as likely.
    Uniform,
    /// Floats that are standard normal and never zero, or integers with a deviation of a twentieth
    /// of their range about its middle.
    Normal,
    /// Ranks below 2^24, each as likely as its inverse.
    Zipf,
    /// A hash of such ranks.
    HashedZipf,
    /// 16 values.
    FewValued,
    /// One value.
    AllEqual,
    /// Uniform values that rise.
    Sorted,
    /// Uniform values that fall.
    Reversed,
    /// The upper half of the bits has one of 64 values, and the lower half is uniform.
    Clustered,
    /// Uniform, but one key in 256 falls into a single bucket of the radix sort. That is too few for
    /// its sample to notice, and each byte alone looks random.
    HiddenBucket,
    /// Uniform, but the second byte from the top repeats the first. Each byte alone looks random,
    /// which fools the radix sort's plan.
    TwinBytes,
    /// A count that steps after this many items.
    Runs(u32),
    /// One item in this many is 1, at random, and the others are 0.
    Flags(u32),
}

impl Pattern {
    /// Its number in `data.cu`, and its period.
    fn code(self) -> (u32, u32) {
        match self {
            Self::Uniform => (0, 1),
            Self::Normal => (1, 1),
            Self::Zipf => (2, 1),
            Self::HashedZipf => (3, 1),
            Self::FewValued => (4, 1),
            Self::AllEqual => (5, 1),
            Self::Sorted => (6, 1),
            Self::Reversed => (7, 1),
            Self::Clustered => (8, 1),
            Self::HiddenBucket => (9, 1),
            Self::Runs(period) => (10, period),
            Self::Flags(period) => (11, period),
            Self::TwinBytes => (12, 1),
        }
    }
}

/// The number of [`Distribution::Summands`] in `data.cu`.
const SUMMANDS: u32 = 255;

kernel_params! {
    struct Generate<'a> {
        items: SliceMut<'a>,
        seed: u64,
        pattern: u32,
        bits: u32,
        period: u32,
    }
}

kernel_params! {
    struct FirstDifference<'a> {
        left: Slice<'a>,
        right: Slice<'a>,
        first: SliceMut<'a, u64>,
    }
}

impl Distribution {
    /// Every value of an unsigned type, each as likely.
    pub const fn uniform(dtype: DType) -> Self {
        Self::Uniform(dtype, dtype.bits())
    }

    /// A pattern over all bits of a type.
    pub const fn patterned(dtype: DType, pattern: Pattern) -> Self {
        Self::Patterned(dtype, dtype.bits(), pattern)
    }

    /// The type of the items.
    pub const fn dtype(self) -> DType {
        match self {
            Self::Uniform(dtype, _) | Self::Patterned(dtype, ..) => dtype,
            Self::Normal | Self::Summands => DType::F32,
        }
    }

    /// Queues making `len` items, which `seed` fixes.
    pub fn generate(self, stream: &Stream, len: usize, seed: u64) -> Result<Buffer> {
        let dtype = self.dtype();
        let ((pattern, period), bits) = match self {
            Self::Uniform(_, bits) => (Pattern::Uniform.code(), bits),
            Self::Normal => (Pattern::Normal.code(), dtype.bits()),
            Self::Summands => ((SUMMANDS, 1), dtype.bits()),
            Self::Patterned(_, bits, pattern) => (pattern.code(), bits),
        };
        ensure!(period > 0, "a pattern cannot have a period of 0");
        ensure!((1..=dtype.bits()).contains(&bits), "{dtype} cannot have {bits} random bits");
        let spec = spec(format!("Generate<{}>", dtype.cpp_name()));
        // SAFETY: the kernel writes each item of its slice, which has the type that it is built for.
        let kernel = unsafe { stream.device().kernel(&spec) }?;
        let mut items = Buffer::new(stream, dtype, len, MemoryKind::Device)?;
        let params = Generate { items: items.as_slice_mut(), seed, pattern, bits, period };
        kernel.launch(stream, work(len), params)?;
        Ok(items)
    }
}

/// Fails, with the first difference, unless the slices have the same type, capacity and bits.
pub fn require_equal(found: Slice<'_>, expected: Slice<'_>) -> Result<()> {
    let (stream, len) = (expected.stream(), expected.capacity());
    found.require("the output", stream, len)?;
    found.dtype().require("the output", expected.dtype())?;
    let spec = spec(format!("FirstDifference<ww::u{}>", expected.dtype().bits()));
    // SAFETY: the kernel reads both slices, whose length and item size are checked above.
    let kernel = unsafe { stream.device().kernel(&spec) }?;
    let mut first = stream.upload(&[u64::MAX])?;
    let params = FirstDifference { left: found, right: expected, first: first.as_slice_mut() };
    kernel.launch(stream, work(len), params)?;

    let index = usize::try_from(first.to_vec()?[0])?;
    if index >= len {
        return Ok(());
    }
    let hex = |items: Slice<'_>| -> Result<String> {
        let bytes = items.slice(index..=index)?.to_bytes()?;
        Ok(bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect())
    };
    bail!("item {index} of {len} is 0x{}, but should be 0x{}", hex(found)?, hex(expected)?)
}

fn spec(name: String) -> KernelSpec {
    KernelSpec::new(name, include_str!("data.cu"), THREADS)
}

fn work(len: usize) -> Work {
    Work::items(len as u64, THREADS).per_multiprocessor(8)
}
