//! Queueing a histogram: a small launch that prepares each channel, then one pass over the samples.

use gpu_core::{DType, Dyn, Kind, MemoryKind, Result, Work};
use runtime::{AsSlice, AsSliceMut, Buffer, Kernel, Slice, SliceMut, Stream, kernel_params};

use super::bins::{Method, Plan};
use super::{Histogram, Region};
use crate::order::require_number;
use crate::tuning::lookup::{self, PREPARE_BINS};
use crate::{index, kernels};

/// The room of a `Binner` of `binner.cuh`.
const BINNER_WORDS: usize = 8;

/// A channel that has bins.
struct Channel<'a> {
    number: usize,
    plan: Plan<'a>,
    is_closed: bool,
    bins: usize,
}

impl Channel<'_> {
    fn thresholds(&self) -> usize {
        if self.plan.method == Method::Shift { 0 } else { self.bins + 1 }
    }
}

pub(super) fn queue(
    histogram: &Histogram<'_>,
    samples: Slice<'_>,
    mut counts: SliceMut<'_>,
) -> Result<()> {
    let (stream, dtype) = (samples.stream(), samples.dtype());
    let dtype = if dtype.kind() == Kind::Bool { DType::U8 } else { dtype };
    require_number("the samples", dtype)?;
    let bins = histogram.bin_count()?;
    let Region { width, height, row_stride } = histogram.checked_region(samples.capacity())?;
    counts.as_slice().require("the counts", stream, bins)?;
    index::require_fit("the counts", counts.dtype(), width * height + 1)?;
    let active = active_channels(histogram, stream, dtype)?;
    if width * height == 0 || bins == 0 {
        return counts.fill_bytes(0);
    }

    let (channels, sample_bytes) = (histogram.channels.len(), dtype.container_bytes());
    let slots = if sample_bytes == 1 { channels << u8::BITS } else { bins };
    let (shape, counters, copies) = lookup::histogram(stream.device().target(), slots);
    let name = format!("ww::CountSamples<{}, {channels}, {counters}>", dtype.cpp_name());
    // SAFETY: the region lies in the samples, and each active channel is prepared first.
    let count = unsafe { kernels::load_early(stream, "histogram/count.cu", name, shape) }?;
    let prepare = active.iter().map(|channel| load_prepare(stream, dtype, &channel.plan));
    let prepare = prepare.collect::<Result<Vec<_>>>()?;
    let mut binners = stream.alloc::<u64>(channels * BINNER_WORDS)?;
    let thresholds = active.iter().map(Channel::thresholds).sum();
    let mut thresholds = Buffer::<Dyn>::new(stream, dtype, thresholds, MemoryKind::Device)?;

    let count_words = counts.dtype().bits() / u32::BITS;
    let (mut first_count, mut first_threshold) = (0, 0);
    for (channel, kernel) in active.iter().zip(prepare) {
        let Plan { ends: [lower, upper], .. } = channel.plan;
        let params = PrepareParams {
            edges: channel.plan.edges,
            lower_significand: lower.significand,
            upper_significand: upper.significand,
            lower_exponent: lower.exponent,
            upper_exponent: upper.exponent,
            is_lower_negative: lower.is_negative.into(),
            is_upper_negative: upper.is_negative.into(),
            is_closed: channel.is_closed.into(),
            bins: narrow(channel.bins),
            first_count: narrow(first_count),
            first_threshold: narrow(first_threshold),
            method: channel.plan.method as u32,
            shift: channel.plan.shift,
            first_ordinal: channel.plan.first_ordinal,
            origin: channel.plan.origin,
            scale: channel.plan.scale,
            margin: channel.plan.margin,
            binner: binners.slice_mut(channel.number * BINNER_WORDS..)?,
            thresholds: thresholds.as_slice_mut(),
            counts: counts.as_slice_mut(),
            count_words,
        };
        // One thread more than there are edges, so that the binner's maker has nothing else to do.
        kernel.launch(stream, PREPARE_BINS.work(channel.bins + 2), params)?;
        first_count += channel.bins;
        first_threshold += channel.thresholds();
    }

    let params = CountParams {
        samples,
        width,
        height,
        row_stride,
        active: active.iter().map(|channel| 1 << channel.number).sum(),
        slots: narrow(slots),
        copies,
        binners: binners.as_slice(),
        thresholds: thresholds.as_slice(),
        counts,
        count_words,
    };
    // Each row takes at least one wave.
    let waves = shape.threads / stream.device().target().wave_size;
    let tiles = shape.tiles(width * height * channels * sample_bytes as usize);
    let work = Work::tiles(tiles.max(height.div_ceil(waves as usize)) as u64);
    count.launch(stream, work.per_multiprocessor(shape.resident_blocks), params)
}

fn active_channels<'a>(
    histogram: &Histogram<'a>,
    stream: &Stream,
    dtype: DType,
) -> Result<Vec<Channel<'a>>> {
    let mut active = Vec::new();
    for (number, bins) in histogram.channels.iter().enumerate() {
        let Some(bins) = bins else { continue };
        let plan = bins.plan(stream, dtype)?;
        if bins.count() > 0 {
            active.push(Channel { number, plan, is_closed: bins.is_closed, bins: bins.count() });
        }
    }
    Ok(active)
}

fn load_prepare(
    stream: &Stream,
    dtype: DType,
    plan: &Plan<'_>,
) -> Result<Kernel<PrepareParams<'static>>> {
    let level = plan.edges.map_or("ww::Nothing", |edges| edges.dtype().cpp_name());
    let name = format!("ww::PrepareBins<{}, {level}>", dtype.cpp_name());
    // SAFETY: `queue` gives it these types, and room for its counts, thresholds and binner.
    unsafe { kernels::load_early(stream, "histogram/prepare.cu", name, PREPARE_BINS) }
}

#[expect(clippy::cast_possible_truncation, reason = "`MOST_BINS` leaves room for all edges")]
fn narrow(bins: usize) -> u32 {
    bins as u32
}

kernel_params! {
    struct PrepareParams<'a> {
        edges: Option<Slice<'a>>,
        lower_significand: u64,
        upper_significand: u64,
        lower_exponent: i32,
        upper_exponent: i32,
        is_lower_negative: u32,
        is_upper_negative: u32,
        is_closed: u32,
        bins: u32,
        first_count: u32,
        first_threshold: u32,
        method: u32,
        shift: u32,
        first_ordinal: u64,
        origin: f64,
        scale: f64,
        margin: f64,
        binner: SliceMut<'a, u64>,
        thresholds: SliceMut<'a>,
        counts: SliceMut<'a>,
        count_words: u32,
    }
}

kernel_params! {
    struct CountParams<'a> {
        samples: Slice<'a>,
        width: usize,
        height: usize,
        row_stride: usize,
        active: u32,
        slots: u32,
        copies: u32,
        binners: Slice<'a, u64>,
        thresholds: Slice<'a>,
        counts: SliceMut<'a>,
        count_words: u32,
    }
}
