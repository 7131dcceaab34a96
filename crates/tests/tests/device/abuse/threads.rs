//! Eight threads at once, on streams of their own and on shared ones.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::support::probe::Probe;
use crate::support::watchdog::{Progress, watched};
use crate::support::*;

const THREADS: usize = 8;

const SHARED_STREAMS: usize = 2;

/// How many results a thread leaves unread, so that its streams run behind it.
const BACKLOG: usize = 4;

/// The keys that [`pipeline`] keeps are above this.
const THRESHOLD: u32 = 1 << 29;

/// Keys, and what [`pipeline`] makes of them.
struct Sample {
    keys: Vec<u32>,
    sums: Vec<u32>,
}

impl Sample {
    fn new(len: usize, random: &mut fastrand::Rng) -> Self {
        let keys: Vec<_> = (0..len).map(|_| random.u32(..)).collect();
        let mut sums: Vec<_> = keys.iter().copied().filter(|&key| key > THRESHOLD).collect();
        sums.sort_unstable();
        for index in 1..sums.len() {
            sums[index] = sums[index].wrapping_add(sums[index - 1]);
        }
        Self { keys, sums }
    }
}

/// It drops two buffers and all scratch while their work is queued.
fn pipeline(keys: impl AsSlice<u32>) -> Result<Buffer<u32>> {
    let mut kept = prims::select(keys, pred::gt(THRESHOLD))?;
    prims::sort(&mut kept)?;
    prims::inclusive_scan(kept, op::Sum)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Run,
    Abandon,
    CaptureAndReplay,
    ReplayTheSharedGraph,
    Move,
    Lend,
    UseABriefStream,
    Trim,
}

const ACTIONS: [Action; 8] = {
    use Action::*;
    [Run, Abandon, CaptureAndReplay, ReplayTheSharedGraph, Move, Lend, UseABriefStream, Trim]
};

/// What the threads share.
struct Arena {
    device: Device,
    /// Two of each length, so that a graph can be replayed on other keys.
    samples: Vec<[Sample; 2]>,
    shared: [Stream; SHARED_STREAMS],
    own: [Stream; THREADS],
    /// The pipeline of the very first sample, on the first shared stream.
    graph: (Graph, Buffer<u32>),
}

impl Arena {
    fn new(device: &Device, lens: &[usize]) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let samples: Vec<_> =
            lens.iter().map(|&len| [(); 2].map(|()| Sample::new(len, &mut random))).collect();
        let shared = [(); SHARED_STREAMS].map(|()| device.stream().unwrap());
        let keys = shared[0].upload(&samples[0][0].keys).unwrap();
        let graph = shared[0].capture(|| pipeline(keys)).unwrap();
        let own = [(); THREADS].map(|()| device.stream().unwrap());
        Self { device: device.clone(), samples, shared, own, graph }
    }

    /// Has each thread go round `actions` while `goes_on` holds for its count of them.
    fn storm(
        &self,
        progress: &Progress,
        actions: &[Action],
        goes_on: impl Fn(usize) -> bool + Sync,
    ) {
        let in_use = self.memory().in_use;
        let work = |thread: usize| {
            let mut random = fastrand::Rng::with_seed(thread as u64);
            let (mut order, mut unread, mut done) = (actions.to_vec(), VecDeque::new(), 0);
            while goes_on(done) {
                if done % order.len() == 0 {
                    random.shuffle(&mut order);
                }
                let action = order[done % order.len()];
                progress.note(thread, format!("action {done}: {action:?}"));
                unread.extend(self.act(action, thread, &mut random).unwrap());
                progress.note(thread, format!("reading after action {done}: {action:?}"));
                unread.drain(..unread.len().saturating_sub(BACKLOG)).for_each(check);
                done += 1;
            }
            unread.into_iter().for_each(check);
            progress.note(thread, "finished".into());
        };
        std::thread::scope(|scope| {
            let threads = std::array::from_fn::<_, THREADS, _>(|at| scope.spawn(move || work(at)));
            threads.into_iter().for_each(|thread| thread.join().unwrap());
        });
        assert_eq!((self.memory().in_use, self.memory().stranded), (in_use, 0));
    }

    /// Gives results that may still be in flight.
    fn act(
        &self,
        action: Action,
        thread: usize,
        random: &mut fastrand::Rng,
    ) -> Result<Vec<(Buffer<u32>, &Sample)>> {
        let mut streams = [&self.own[thread], &self.shared[random.usize(..SHARED_STREAMS)]];
        random.shuffle(&mut streams);
        let [stream, other] = streams;
        let mut samples = random.choice(&self.samples).unwrap().each_ref();
        random.shuffle(&mut samples);
        let [sample, next] = samples;
        let mut keys = stream.upload(&sample.keys)?;
        Ok(match action {
            Action::Run => vec![(pipeline(keys)?, sample)],
            Action::Abandon => pipeline(keys).map(|_| Vec::new())?,
            Action::CaptureAndReplay => {
                let (graph, sums) = stream.capture(|| pipeline(&keys))?;
                graph.launch()?;
                let first = sums.to_buffer()?;
                keys.upload(&next.keys)?;
                graph.launch()?;
                vec![(first, sample), (sums, next)]
            }
            Action::ReplayTheSharedGraph => {
                let (graph, sums) = &self.graph;
                graph.launch()?;
                vec![(sums.to_buffer()?, &self.samples[0][0])]
            }
            Action::Move => {
                let mut kept = prims::select(keys, pred::gt(THRESHOLD))?;
                kept.move_to(other)?;
                vec![(pipeline(kept)?, sample)]
            }
            Action::Lend => {
                let sums = keys.lend(other, |keys| pipeline(keys))?;
                keys.as_slice_mut().fill_bytes(0)?;
                vec![(sums, sample)]
            }
            Action::UseABriefStream => {
                keys.move_to(&self.device.stream()?)?;
                let mut sums = pipeline(keys)?;
                sums.move_to(other)?;
                vec![(sums, sample)]
            }
            Action::Trim => match self.device.allocator().trim() {
                Ok(()) | Err(Error::Capturing { .. }) => Vec::new(),
                Err(error) => return Err(error),
            },
        })
    }

    /// Runs a storm for `time`, and prints the memory as it goes.
    fn charted_storm(
        &self,
        progress: &Progress,
        actions: &[Action],
        time: Duration,
    ) -> MemoryUsage {
        const POINTS: u32 = 10;
        let (start, begun) = (Instant::now(), AtomicUsize::new(0));
        let print = || {
            let MemoryUsage { reserved, peak_in_use, .. } = self.memory();
            println!(
                "{:5.1} s, {:7} actions: {:5} MiB reserved, at most {:4} in use",
                start.elapsed().as_secs_f64(),
                begun.load(Ordering::Relaxed),
                reserved >> 20,
                peak_in_use >> 20
            );
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 1..POINTS {
                    std::thread::sleep(time / POINTS);
                    print();
                }
            });
            self.storm(progress, actions, |done| {
                begun.fetch_add(1, Ordering::Relaxed);
                done < actions.len() || start.elapsed() < time
            });
        });
        print();
        self.memory()
    }

    fn memory(&self) -> MemoryUsage {
        self.device.allocator().stats().device
    }
}

fn check((sums, sample): (Buffer<u32>, &Sample)) {
    assert!(sums.to_vec().unwrap() == sample.sums, "wrong sums of {} keys", sample.keys.len());
}

#[rstest]
fn results_are_exact_and_nothing_leaks(#[values("wave32", "wave64,seed=1")] profile: &'static str) {
    watched(move |progress| {
        let (device, probe) = Probe::open(profile);
        let arena = Arena::new(&device, &[300, 9000, 700]);
        arena.storm(progress, &ACTIONS, |done| done < ACTIONS.len());
        drop((arena, device));
        assert_eq!(probe.leaks(), []);
    });
}

/// `WARPWAVE_TEST_SECONDS` gives it another length, and `--nocapture` shows the memory over time.
#[test]
#[ignore = "takes a minute on a GPU: cargo xtask test --device D"]
fn results_are_exact_and_memory_stays_flat_on_gpu() {
    let seconds = std::env::var("WARPWAVE_TEST_SECONDS").map_or(60, |text| text.parse().unwrap());
    let roomy = Roomy::new(4 << 30);
    let device = roomy.stream.device().clone();
    watched(move |progress| {
        let arena = Arena::new(&device, &[200_000, 1000, 30_000, 1 << 20]);
        let third = |title: &str, actions: &[Action]| {
            println!("{title}");
            arena.charted_storm(progress, actions, Duration::from_secs(seconds) / 3)
        };
        third("With trimming", &ACTIONS);
        // Trimming would hide a cache that grows.
        let actions: Vec<_> = ACTIONS.into_iter().filter(|&each| each != Action::Trim).collect();
        let warm = third("Without trimming", &actions).reserved;
        let MemoryUsage { reserved: last, peak_in_use, .. } = third("Going on", &actions);
        // A stream keeps about what it has needed at once, and these need few sizes.
        let ceiling = (THREADS + SHARED_STREAMS) as u64 * peak_in_use;
        assert!(last <= ceiling, "{last} bytes are reserved for a need of {peak_in_use}");
        // A short run is too short for a leak to reach that ceiling, but a leak doubles the cache
        // in twice the time. The allocator's model tests show exactly where it levels off.
        assert!(last <= warm + warm / 4, "the cache grew from {warm} to {last} bytes");
        drop(arena);
        device.allocator().trim().unwrap();
        assert_eq!(device.allocator().stats().device.reserved, 0);
    });
}
