//! The launches of a search.
//!
//! Tiny segments get a wave each (`tiny.cu`). The others become jobs for blocks (`plan.cuh`), which
//! `few.cu` does if k fits shared memory, and `many.cu` otherwise.

use gpu_core::{Dyn, MemoryKind, Result, Work};
use runtime::{AsSliceMut, Buffer, Kernel, Params, Slice, SliceMut, Stream, kernel_params};

use crate::kernels;
use crate::order::KeyOrder;
use crate::segments::SegmentsParam;
use crate::tuning::Shape;
use crate::tuning::compact::WIDEST_ACCESS;
use crate::tuning::topk::{self as tuning, LONGEST_TINY, TINY};

/// The size of a `Chunk` of `plan.cuh`.
const CHUNK_WORDS: usize = 7;

/// What a `Board` of `board.cuh` has beside its columns.
const BOARD_COUNT_WORDS: usize = 16;

/// The counts of listed chunks and segments.
const LISTED_WORDS: usize = 2;

/// How many times a launch may fill the device. Several, so that the hardware evens out the jobs.
const ROUNDS: u32 = 8;

kernel_params! {
    /// See `problem.cuh`.
    pub(super) struct Problem<'a> {
        keys: Slice<'a>,
        values: Option<Slice<'a>>,
        segments: SegmentsParam<'a>,
        is_flat: u32,
        flip: u64,
        infinity: u64,
        first_rank: usize,
        k: usize,
        top_keys: SliceMut<'a>,
        top_payloads: SliceMut<'a>,
        payload_bytes: u32,
        is_padded: u32,
        padding: u64,
        top_len: Option<SliceMut<'a, u64>>,
    }
}

kernel_params! {
    struct Plan<'a> {
        chunk_len: usize,
        chunks_per_row: usize,
        chunks: SliceMut<'a, u64>,
        listed: SliceMut<'a, u64>,
        unsplit: SliceMut<'a, u64>,
    }
}

kernel_params! {
    struct JobParams<'a> {
        problem: Problem<'a>,
        plan: Plan<'a>,
    }
}

kernel_params! {
    struct FewParams<'a> {
        problem: Problem<'a>,
        plan: Plan<'a>,
        lists: SliceMut<'a, u64>,
        boards: SliceMut<'a, u64>,
    }
}

kernel_params! {
    struct ManyParams<'a> {
        problem: Problem<'a>,
        plan: Plan<'a>,
        unknown_bits: u32,
        bins: SliceMut<'a, u64>,
        bests: SliceMut<'a>,
        tiles_per_chunk: usize,
    }
}

impl Problem<'_> {
    pub(super) fn reborrow(&mut self) -> Problem<'_> {
        Problem {
            top_keys: self.top_keys.as_slice_mut(),
            top_payloads: self.top_payloads.as_slice_mut(),
            top_len: self.top_len.as_mut().map(AsSliceMut::as_slice_mut),
            ..*self
        }
    }
}

impl Plan<'_> {
    fn reborrow(&mut self) -> Plan<'_> {
        Plan {
            chunks: self.chunks.as_slice_mut(),
            listed: self.listed.as_slice_mut(),
            unsplit: self.unsplit.as_slice_mut(),
            ..*self
        }
    }
}

/// What the host knows of a search, which decides its kernels and scratch.
pub(super) struct Search<'a> {
    stream: &'a Stream,
    order: KeyOrder,
    shape: Shape,
    segments: usize,
    longest: usize,
    /// The most keys that are wanted of a segment.
    wanted: usize,
    chunk_len: usize,
    /// 0 if the jobs are listed on the device.
    chunks_per_row: usize,
    /// The most chunks of all split segments.
    chunks: usize,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        keys: Slice<'a>,
        order: KeyOrder,
        segments: SegmentsParam<'_>,
        k: usize,
    ) -> Self {
        let (stream, len) = (keys.stream(), keys.capacity());
        let (device, longest) = (stream.device().info(), segments.longest(len));
        let wanted = k.min(longest);
        let key_bytes = keys.dtype().container_bytes();
        let shape = tuning::search(device, key_bytes, wanted, segments.capacity(len), longest);
        let kept = if wanted <= tuning::most_few(shape) { wanted } else { 0 };
        let chunk_len = tuning::chunk_len(device, shape, key_bytes, len, kept);
        Self {
            stream,
            order,
            shape,
            segments: segments.capacity(len),
            longest,
            wanted,
            chunk_len,
            chunks_per_row: if segments.begins.is_none() {
                (longest / chunk_len).max(1)
            } else {
                0
            },
            chunks: if longest >= 2 * chunk_len { len / chunk_len } else { 0 },
        }
    }

    /// Whether the results come in order. If not, equal keys still have the order of the input.
    pub(super) fn sorts(&self) -> bool {
        self.wanted <= tuning::most_few(self.shape)
    }

    /// # Safety
    ///
    /// `problem` must have the keys, order, segments and k that `self` was made from. Its values
    /// must have the keys' capacity, and its outputs a row for every segment.
    pub(super) unsafe fn run(&self, problem: Problem<'_>) -> Result<()> {
        let stream = self.stream;
        let has_jobs = self.longest > LONGEST_TINY;
        let is_listed = has_jobs && self.chunks_per_row == 0;
        let tiny = (!has_jobs || is_listed).then(|| {
            // SAFETY: the caller vouches for the problem, and the plan has room for every segment.
            unsafe { self.load("topk/tiny.cu", "TopOfTiny", LONGEST_TINY, TINY) }
        });
        let tiny: Option<Kernel<JobParams>> = tiny.transpose()?;

        let chunk_words = self.chunks * CHUNK_WORDS;
        let split = if is_listed { self.chunks / 2 } else { self.segments.min(self.chunks) };
        let pooled_words = split
            * if !self.sorts() {
                tuning::bins(self.shape) as usize
            } else if !is_listed && tuning::pools_samples(self.shape, self.wanted, split) {
                BOARD_COUNT_WORDS + tuning::capacity(self.shape)
            } else {
                0
            };
        let listed_words = if is_listed { LISTED_WORDS } else { 0 };
        let mut state = stream.zeros(pooled_words + chunk_words + listed_words)?;
        let (pooled, rest) = state.as_slice_mut().split_at(pooled_words)?;
        let (chunks, listed) = rest.split_at(chunk_words)?;
        let mut unsplit = stream.alloc(if is_listed { self.segments } else { 0 })?;
        let Self { chunk_len, chunks_per_row, .. } = *self;
        let unsplit = unsplit.as_slice_mut();
        let plan = Plan { chunk_len, chunks_per_row, chunks, listed, unsplit };

        let start = |problem: Problem<'_>, plan: Plan<'_>| {
            let Some(tiny) = &tiny else { return Ok(()) };
            let waves = TINY.threads / stream.device().target().wave_size;
            let work = Work::items(self.segments as u64, waves);
            let work = work.per_multiprocessor(ROUNDS * TINY.resident_blocks);
            tiny.launch(stream, work, JobParams { problem, plan })
        };
        if !has_jobs {
            return start(problem, plan);
        }
        // SAFETY: as above.
        unsafe {
            if self.sorts() {
                self.few(problem, plan, pooled, start)
            } else {
                self.many(problem, plan, pooled, start)
            }
        }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), which makes `plan` and `boards`. `start` must list its jobs if they need it.
    unsafe fn few(
        &self,
        mut problem: Problem<'_>,
        mut plan: Plan<'_>,
        boards: SliceMut<'_, u64>,
        start: impl FnOnce(Problem<'_>, Plan<'_>) -> Result<()>,
    ) -> Result<()> {
        let (stream, listed) = (self.stream, self.chunks * self.wanted);
        // SAFETY: every chunk has a list, and no graph can change the segments once they are listed.
        let few = unsafe { self.load_for_jobs("topk/few.cu", "TopFew") }?;
        let entry_bytes = tuning::entry_bytes(problem.keys.dtype().container_bytes());
        let mut lists = stream.alloc(listed * entry_bytes / size_of::<u64>())?;
        stream.uninterrupted(|| {
            start(problem.reborrow(), plan.reborrow())?;
            few.launch(
                stream,
                self.jobs(),
                FewParams { problem, plan, lists: lists.as_slice_mut(), boards },
            )
        })
    }

    /// # Safety
    ///
    /// As for [`few`](Self::few). `bins` must be zeroed, and have those of each split segment.
    unsafe fn many(
        &self,
        mut problem: Problem<'_>,
        mut plan: Plan<'_>,
        mut bins: SliceMut<'_, u64>,
        start: impl FnOnce(Problem<'_>, Plan<'_>) -> Result<()>,
    ) -> Result<()> {
        let (stream, dtype) = (self.stream, problem.keys.dtype());
        // SAFETY: every launch sees the same keys and segments, as no graph can run in between.
        let (narrow, gather) = unsafe {
            let narrow = (self.chunks > 0).then(|| self.load_for_jobs("topk/many.cu", "NarrowCut"));
            (narrow.transpose()?, self.load_for_jobs("topk/many.cu", "GatherTop")?)
        };
        // Aligning the chunks gives the last a few keys of each other, and any a short tile.
        let wave_items = stream.device().target().wave_size * self.shape.items;
        let tiles_per_chunk = (2 * self.chunk_len + WIDEST_ACCESS as usize * self.chunks)
            .div_ceil(wave_items as usize)
            + 1;
        let mut bests =
            Buffer::<Dyn>::new(stream, dtype, self.chunks * tiles_per_chunk, MemoryKind::Device)?;
        let digits = (1..=dtype.bits()).rev().step_by(tuning::bins(self.shape).ilog2() as usize);
        stream.uninterrupted(|| {
            start(problem.reborrow(), plan.reborrow())?;
            let mut launch = |kernel: &Kernel<ManyParams<'static>>, work, unknown_bits| {
                let params = ManyParams {
                    problem: problem.reborrow(),
                    plan: plan.reborrow(),
                    unknown_bits,
                    bins: bins.as_slice_mut(),
                    bests: bests.as_slice_mut(),
                    tiles_per_chunk,
                };
                kernel.launch(stream, work, params)
            };
            if let Some(narrow) = &narrow {
                for unknown_bits in digits.chain([0]) {
                    launch(narrow, Work::tiles(self.chunks as u64), unknown_bits)?;
                }
            }
            launch(&gather, self.jobs(), 0)
        })
    }

    fn jobs(&self) -> Work {
        let most = match self.chunks_per_row {
            0 => self.chunks + self.segments.min(self.longest / LONGEST_TINY),
            per_row => self.segments * per_row,
        };
        Work::tiles(most as u64).per_multiprocessor(ROUNDS * self.shape.resident_blocks)
    }

    /// # Safety
    ///
    /// As for [`kernels::load`].
    unsafe fn load_for_jobs<P: Params>(&self, file: &str, template: &str) -> Result<Kernel<P>> {
        // SAFETY: passed on to the caller.
        unsafe { self.load(file, template, self.shape.items as usize, self.shape) }
    }

    /// # Safety
    ///
    /// As for [`kernels::load`].
    unsafe fn load<P: Params>(
        &self,
        file: &str,
        template: &str,
        items: usize,
        shape: Shape,
    ) -> Result<Kernel<P>> {
        let name = format!("ww::{template}<{}, {items}>", self.order.cpp_name());
        // SAFETY: passed on to the caller.
        unsafe { kernels::load(self.stream, file, name, shape) }
    }
}
