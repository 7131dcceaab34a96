//! Running one workload: its contenders, their times and the check of their outputs.

use std::time::Duration;

use anyhow::{Context, Result};
use warpwave::{Buffer, DType, Slice, Stream};

use crate::algorithm::Algorithm;
use crate::data::{Distribution, require_equal};
use crate::{Peer, Runs, Timer, Workload};

/// What outputs hold before a contender runs, so that it gets no credit for another's work.
pub(crate) const POISON: u8 = 0xA5;

const COPY_LOG_LEN: u32 = 28;

/// The checked times of one workload.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The number of items.
    pub len: usize,
    /// The bytes of the inputs and the result: the least that any algorithm moves.
    pub bytes: usize,
    /// warpwave's time.
    pub ours: Duration,
    /// The time of each peer.
    pub peers: Vec<PeerTime>,
}

/// The time of one peer.
#[derive(Clone, Debug)]
pub struct PeerTime {
    /// Its name and version.
    pub name: String,
    /// Its time.
    pub time: Duration,
}

impl Measurement {
    /// The fastest peer, which is the one that counts.
    pub fn peer(&self) -> Option<&PeerTime> {
        self.peers.iter().min_by_key(|peer| peer.time)
    }

    /// The fastest peer's time over ours.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.peer()?.time.div_duration_f64(self.ours))
    }

    /// The bytes that warpwave moves in a second.
    pub fn bandwidth(&self) -> f64 {
        self.bytes as f64 / self.ours.as_secs_f64()
    }
}

/// Measures workloads on one stream.
pub struct Harness {
    stream: Stream,
    peers: Vec<Peer>,
    timer: Timer,
    shrink: u32,
}

impl Harness {
    /// A harness that halves every size `shrink` times.
    pub fn new(stream: &Stream, peers: Vec<Peer>, shrink: u32) -> Result<Self> {
        let timer = Timer::new(stream, Timer::EVICTION_BYTES.unbounded_shr(shrink))?;
        Ok(Self { stream: stream.clone(), peers, timer, shrink })
    }

    /// Times a copy on the device, the yardstick for bandwidth.
    pub fn copy(&mut self) -> Result<Measurement> {
        let len = self.len(COPY_LOG_LEN);
        let source = Distribution::uniform(DType::U32).generate(&self.stream, len, 1)?;
        let mut target = Buffer::like(&source, source.dtype())?;
        let ours = self.timer.median(|| Ok(target.as_slice_mut().copy_from(&source)?))?;
        require_equal(target.as_slice(), source.as_slice())?;
        Ok(Measurement { len, bytes: 2 * bytes(source.as_slice()), ours, peers: Vec::new() })
    }

    /// Times warpwave and each peer. A wrong output from any is an error.
    pub fn measure(&mut self, workload: &Workload) -> Result<Measurement> {
        Ok(self.measure_at(workload.algorithm, self.len(workload.log_len), Runs::default())?.0)
    }

    /// Like [`measure`](Self::measure), for `len` items. It also gives the most bytes of scratch
    /// that warpwave's call held. That is the size of the allocator's blocks, which can be larger
    /// ones that earlier work left in its cache.
    pub fn measure_at(
        &mut self,
        algorithm: &dyn Algorithm,
        len: usize,
        runs: Runs,
    ) -> Result<(Measurement, u64)> {
        let inputs = algorithm.inputs(&self.stream, len)?;
        let expected = self.expected(algorithm, &inputs)?;
        let expected = algorithm.result(&expected)?;
        let mut outputs = algorithm.outputs(&inputs)?;
        let check = |name: &str, outputs: &[Buffer]| {
            let compare = |found: Vec<_>| {
                found.into_iter().zip(&expected).try_for_each(|(a, &b)| require_equal(a, b))
            };
            algorithm.result(outputs).and_then(compare).context(format!("{name}'s output is wrong"))
        };

        let mut peers = Vec::new();
        for peer in self.peers.iter().filter(|peer| peer.has(&algorithm.peer())) {
            poison(&mut outputs)?;
            // SAFETY: the algorithm made the operands for this entry.
            let mut call = unsafe { peer.prepare(&algorithm.peer(), &inputs, &mut outputs) }?;
            let time = self.timer.median_of(runs, || call.queue())?;
            drop(call);
            algorithm.order_peers(&mut outputs)?;
            check(peer.name(), &outputs)?;
            peers.push(PeerTime { name: peer.name().to_owned(), time });
        }
        poison(&mut outputs)?;
        let (ours, scratch_bytes) = with_scratch(&self.stream, || {
            self.timer.median_of(runs, || algorithm.run(&inputs, &mut outputs))
        })?;
        check("warpwave", &outputs)?;

        let operands = inputs.iter().map(Buffer::as_slice).chain(expected);
        let measured = Measurement { len, bytes: operands.map(bytes).sum(), ours, peers };
        Ok((measured, scratch_bytes))
    }

    /// The most bytes of scratch that warpwave's call holds if the allocator's cache is empty.
    ///
    /// Time nothing soon after this: the driver wipes freed memory in the background, which takes
    /// bandwidth.
    pub fn own_scratch(&self, algorithm: &dyn Algorithm, len: usize) -> Result<u64> {
        let inputs = algorithm.inputs(&self.stream, len)?;
        let mut outputs = algorithm.outputs(&inputs)?;
        self.stream.device().allocator().trim()?;
        Ok(with_scratch(&self.stream, || algorithm.run(&inputs, &mut outputs))?.1)
    }

    fn expected(&self, algorithm: &dyn Algorithm, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let peer = self.peers.iter().find(|peer| peer.has(&algorithm.peer()));
        let Some(peer) = peer else { return algorithm.reference(inputs) };
        let mut outputs = algorithm.outputs(inputs)?;
        // SAFETY: the algorithm made the operands for this entry.
        unsafe { peer.prepare(&algorithm.peer(), inputs, &mut outputs) }?.queue()?;
        algorithm.order_peers(&mut outputs)?;
        Ok(outputs)
    }

    /// Shrinking stops at two items, so that a merge has one on each side.
    fn len(&self, log_len: u32) -> usize {
        1 << log_len.saturating_sub(self.shrink).max(1)
    }
}

/// The result of `work`, and the most bytes that it held and then let go.
fn with_scratch<T>(stream: &Stream, work: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
    let allocator = stream.device().allocator();
    allocator.reset_peaks();
    let result = work()?;
    let memory = allocator.stats().device;
    Ok((result, memory.peak_in_use - memory.in_use))
}

fn poison(outputs: &mut [Buffer]) -> Result<()> {
    Ok(outputs.iter_mut().try_for_each(|output| output.as_slice_mut().fill_bytes(POISON))?)
}

pub(crate) fn bytes(items: Slice<'_>) -> usize {
    items.capacity() * items.dtype().container_bytes() as usize
}
