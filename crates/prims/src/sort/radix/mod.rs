//! The radix sort: count all digits, pass over those that the counts call for, finish the buckets.
//! `plan.cuh` has the idea.

pub(super) mod parts;
mod tracks;

use std::ops::Range;

use gpu_core::{DType, KernelSpec, Kind, MemoryKind, Result, Work};
use runtime::{AsSliceMut, Buffer, Kernel, Slice, SliceMut, Stream, kernel_params};

pub(super) use self::tracks::Transport;
use self::tracks::{Route, Track, Tracks};
use super::route::{Column, has_room_for_spare};
use crate::block::clear;
use crate::kernels::{self, Template, moved_as};
use crate::order::KeyOrder;
use crate::tuning::{Shape, radix as tuning};

// As in `rank.cuh`.
const DIGIT_BITS: u32 = 8;
const DIGITS: usize = 1 << DIGIT_BITS;

/// A `Control`, in whole cache lines.
const CONTROL_WORDS: usize = 32;

/// With fewer digits, finishing buckets saves no pass.
const LEAST_DIGITS_TO_FINISH: u32 = 3;

kernel_params! {
    struct Job<'a> {
        keys: Track<'a>,
        values: Track<'a>,
        wide_indices: Option<SliceMut<'a>>,
        first_index: usize,
        drops_keys: u32,
        flip: u64,
        infinity: u64,
        sorted_bits: u64,
        lowest_bit: u32,
        digits: u32,
        bucket_room: u32,
        stretch_len: u32,
        counts: SliceMut<'a, u64>,
        control: SliceMut<'a, u64>,
        states: SliceMut<'a, u64>,
        bounds: SliceMut<'a, u64>,
    }
}

/// Sorts by `bits` of the keys' ordinals.
///
/// # Safety
///
/// `keys` must start from `unsorted`, whose type `order` is for. Both columns must have its stream
/// and capacity and one type each, and `bits` must start below the keys' width. Values can be in
/// place only if the keys are. Keys can be looked up only if they are dropped for 32-bit indices.
/// `transport` must not be packed: that is chosen here.
pub(super) unsafe fn run(
    unsorted: Slice<'_>,
    order: KeyOrder,
    bits: Range<u32>,
    keys: Column<'_>,
    values: Option<Column<'_>>,
    transport: Transport,
) -> Result<()> {
    let values = match (&keys, values) {
        (Column::Dropped(_), Some(Column::Indices(indices)))
            if indices.dtype().container_bytes() == 8
                && Transport::suits_packing(unsorted, digits_in(&bits)) =>
        {
            // SAFETY: passed on to the caller.
            return unsafe { run_packed(unsorted, order, &bits, indices) };
        }
        (_, values) => values,
    };
    let value = Tracks::value_dtype(&keys, values.as_ref());
    let mut tracks = Tracks::new(keys, values, digits_in(&bits), transport)?;
    let sorter = Sorter::new(unsorted, order, &bits, value, transport)?;
    // SAFETY: the caller vouches for the columns.
    unsafe { sorter.queue(unsorted.stream(), tracks.borrow()) }
}

/// An argsort whose 64-bit `indices` are the home of its packed keys.
///
/// # Safety
///
/// As for [`run`], and the keys must suit packing.
unsafe fn run_packed(
    keys: Slice<'_>,
    order: KeyOrder,
    bits: &Range<u32>,
    indices: SliceMut<'_>,
) -> Result<()> {
    let mut away = Buffer::new(keys.stream(), DType::U64, keys.capacity(), MemoryKind::Device)?;
    let sorter = Sorter::new(keys, order, bits, None, Transport::Packed)?;
    let route = Route {
        keys: Track { input: Some(keys), home: Some(indices), away: Some(away.as_slice_mut()) },
        values: Track::default(),
        wide_indices: None,
        first_index: 0,
        drops_keys: true,
    };
    // SAFETY: both places have a word for each key.
    unsafe { sorter.queue(keys.stream(), route) }
}

/// Whether an argsort by `bits` of `keys`, into indices of this type, cannot store its keys at home.
pub(super) fn lacks_room(keys: Slice<'_>, bits: &Range<u32>, index: DType) -> bool {
    Tracks::copies_keys_twice(keys, index, digits_in(bits)) && !has_room_for_spare(keys)
}

/// A sort that has its kernels, and the scratch through which their blocks talk.
struct Sorter {
    steps: Steps,
    kernels: Vec<Kernel<Job<'static>>>,
    order: KeyOrder,
    bits: Range<u32>,
    scratch: Buffer<u64>,
}

impl Sorter {
    /// For as many keys as `keys` has room for, which is not 0.
    fn new(
        keys: Slice<'_>,
        order: KeyOrder,
        bits: &Range<u32>,
        value: Option<DType>,
        transport: Transport,
    ) -> Result<Self> {
        let (stream, len) = (keys.stream(), keys.capacity());
        let steps = Steps::new(keys, order, bits, value, transport);
        // SAFETY: only `queue` launches them. They stay in bounds because they see the keys that
        // were counted: no graph can run in between.
        let kernels = unsafe { stream.device().kernels(&steps.specs) }?;
        let stretches = len.div_ceil(steps.stretch_len as usize);
        let words = (digits_in(bits) as usize + steps.tiles) * DIGITS + CONTROL_WORDS + stretches;
        let scratch =
            if steps.starts_early { clear::zeros(stream, words) } else { stream.zeros(words) }?;
        Ok(Self { steps, kernels, order, bits: bits.clone(), scratch })
    }

    /// # Safety
    ///
    /// `route` must have the types and the capacity that `self` is for, and every place that
    /// `job.cuh` moves the items to.
    unsafe fn queue(self, stream: &Stream, mut route: Route<'_>) -> Result<()> {
        let Self { steps, kernels, order, bits, mut scratch } = self;
        let digits = digits_in(&bits);
        let (mut counts, rest) = scratch.as_slice_mut().split_at(digits as usize * DIGITS)?;
        let (mut control, rest) = rest.split_at(CONTROL_WORDS)?;
        let (mut states, mut bounds) = rest.split_at(steps.tiles * DIGITS)?;
        let sorted_bits = u64::MAX.unbounded_shr(u64::BITS - (bits.end - bits.start)) << bits.start;
        stream.uninterrupted(|| {
            kernels.iter().zip(steps.work).try_for_each(|(kernel, work)| {
                let job = Job {
                    keys: route.keys.reborrow(),
                    values: route.values.reborrow(),
                    wide_indices: route.wide_indices.as_mut().map(AsSliceMut::as_slice_mut),
                    first_index: route.first_index,
                    drops_keys: route.drops_keys.into(),
                    flip: order.flip,
                    infinity: order.infinity,
                    sorted_bits,
                    lowest_bit: bits.start,
                    digits,
                    bucket_room: steps.bucket_room,
                    stretch_len: steps.stretch_len,
                    counts: counts.as_slice_mut(),
                    control: control.as_slice_mut(),
                    states: states.as_slice_mut(),
                    bounds: bounds.as_slice_mut(),
                };
                kernel.launch(stream, work, job)
            })
        })
    }
}

/// With no bits, one digit that is always zero leads to a copy.
fn digits_in(bits: &Range<u32>) -> u32 {
    (bits.end - bits.start).div_ceil(DIGIT_BITS).max(1)
}

/// The kernels of a sort, in the order of their launches, and the sizes that follow from them.
struct Steps {
    specs: Vec<KernelSpec>,
    work: [Work; 3],
    /// Of a pass.
    tiles: usize,
    bucket_room: u32,
    stretch_len: u32,
    starts_early: bool,
}

impl Steps {
    fn new(
        keys: Slice<'_>,
        order: KeyOrder,
        bits: &Range<u32>,
        value: Option<DType>,
        transport: Transport,
    ) -> Self {
        let (device, len) = (keys.stream().device().info(), keys.capacity());
        let key = if transport == Transport::Packed { DType::U64 } else { order.dtype };
        let key_bytes = key.container_bytes();
        let value_bytes = value.map_or(0, DType::container_bytes);
        let (count, copies) = tuning::count(&device.target, order.dtype.container_bytes(), len);
        let pass = tuning::pass(&device.target, key, value_bytes, len);
        let (finish, bins) = tuning::finish(&device.target, key_bytes, value_bytes);
        let stretch_len = tuning::stretch_len(device, finish, len);

        let ties_are_identical = value.is_none()
            && transport == Transport::Plain
            && *bits == (0..8 * key_bytes)
            && matches!(order.dtype.kind(), Kind::Unsigned | Kind::Signed);
        let job = Template::new("ww::SortJob").arg(order.cpp_name()).arg(moved_as(value));
        let job = job.arg(!ties_are_identical).arg(transport.cpp_name());
        let count_name = Template::new("ww::CountDigits").arg(order.cpp_name()).arg(count.items);
        let pass_name = Template::new("ww::RadixPasses").arg(job.clone()).arg(pass.items);
        let pass_name = pass_name.arg(tuning::stagger_pauses(key_bytes, value_bytes));
        let mut specs = vec![
            kernels::spec("sort/radix/count.cu", count_name.arg(copies), count),
            kernels::spec("sort/radix/passes.cu", pass_name, pass),
        ];
        let starts_early = tuning::starts_early(key_bytes, len);
        if starts_early {
            specs = specs.into_iter().map(KernelSpec::starts_early).collect();
        }
        let can_finish = digits_in(bits) >= LEAST_DIGITS_TO_FINISH;
        if can_finish {
            let name = Template::new("ww::FinishBuckets").arg(job).arg(finish.items).arg(bins);
            let spec = kernels::spec("sort/radix/finish.cu", name, finish);
            let blocks = len.div_ceil(stretch_len as usize);
            let is_early = starts_early && tuning::finish_starts_early(device, len, pass, blocks);
            specs.push(if is_early { spec.starts_early() } else { spec });
        }
        let work = [
            count_work(count, len),
            pass.work(len).per_multiprocessor(pass.resident_blocks),
            Work::items(len as u64, stretch_len),
        ];
        let bucket_room = if can_finish { tuning::bucket_room(order.dtype, finish) } else { 0 };
        Self { specs, work, tiles: pass.tiles(len), bucket_room, stretch_len, starts_early }
    }
}

/// A few blocks a multiprocessor, but so many that a block's 32-bit counters cannot overflow.
fn count_work(shape: Shape, len: usize) -> Work {
    let against_overflow = u32::try_from(len.div_ceil(1 << 31)).unwrap_or(u32::MAX);
    let per_multiprocessor = shape.resident_blocks.max(against_overflow);
    shape.work(len).per_multiprocessor(per_multiprocessor)
}
