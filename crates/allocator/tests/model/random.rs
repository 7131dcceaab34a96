//! Random programs over several streams, on a device small enough to fill often.

use gpu_core::{Error, MemoryKind, RawStream};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::driver::{Call, Model};
use crate::rig::{Buffer, KIB, Rig};

const TOTAL: u64 = 64 * KIB;
const STREAMS: usize = 3;

/// Streams are numbered from 0, and an [`Index`] picks one of the live buffers.
#[derive(Clone, Debug)]
enum Step {
    Allocate { kind: MemoryKind, bytes: u64, stream: usize, touch: bool, capturing: bool },
    Free(Index),
    Move(Index, usize),
    Finish(usize),
    CatchUp(usize),
    Retire(usize),
    Replace(usize),
    SetCap(Option<u64>),
    Trim,
}

fn step() -> impl Strategy<Value = Step> {
    use MemoryKind::{Device, Managed, Pinned};
    let kind = select(&[Device, Device, Device, Managed, Pinned]);
    let bytes = prop_oneof![6 => select(&[0, 1000, 1024, 9000, 9216]), 1 => 1..TOTAL + KIB];
    let allocate = (kind, bytes, 0..STREAMS, any::<bool>(), prop::bool::weighted(0.1));
    prop_oneof![
        20 => allocate.prop_map(|(kind, bytes, stream, touch, capturing)| {
            Step::Allocate { kind, bytes, stream, touch, capturing }
        }),
        18 => any::<Index>().prop_map(Step::Free),
        5 => (any::<Index>(), 0..STREAMS).prop_map(|(buffer, to)| Step::Move(buffer, to)),
        2 => (0..STREAMS).prop_map(Step::Finish),
        2 => (0..8usize).prop_map(Step::CatchUp),
        1 => (0..STREAMS).prop_map(Step::Retire),
        2 => (0..STREAMS).prop_map(Step::Replace),
        1 => prop::option::of(0..TOTAL).prop_map(Step::SetCap),
        1 => Just(Step::Trim),
    ]
}

struct Program {
    rig: Rig,
    streams: [RawStream; STREAMS],
    /// Each with the number of its stream.
    buffers: Vec<(Buffer, usize)>,
    cap: Option<u64>,
}

impl Program {
    fn run(&mut self, step: Step) {
        let Self { rig, streams, buffers, cap } = self;
        match step {
            Step::Allocate { kind, bytes, stream, touch, capturing } => {
                let allocate = if touch { Rig::fill } else { Rig::reserve };
                let allocate = || allocate(rig, kind, bytes, streams[stream]);
                let retries = rig.stats().retries;
                rig.calls();
                let result = if capturing { rig.capturing(allocate) } else { allocate() };
                let stats = rig.stats();
                assert!(stats.retries > retries || !rig.calls().contains(&Call::Wait));
                let (usage, limit) = match kind {
                    MemoryKind::Pinned => (stats.pinned, TOTAL),
                    _ => (stats.device, cap.unwrap_or(TOTAL)),
                };
                match result {
                    Ok(buffer) => {
                        assert!(bytes == 0 || usage.reserved <= limit);
                        buffers.push((buffer, stream));
                    }
                    Err(Error::OutOfMemory { .. }) => {
                        let taken = if capturing { usage.reserved } else { usage.in_use };
                        assert!(taken + bytes > limit, "refused although it fits");
                    }
                    Err(error) => panic!("{error}"),
                }
            }
            Step::Free(_) | Step::Move(..) if buffers.is_empty() => {}
            Step::Free(index) => {
                rig.calls();
                rig.free(buffers.swap_remove(index.index(buffers.len())).0);
                assert_eq!(rig.calls(), []);
            }
            Step::Move(index, to) => {
                let (buffer, _) = buffers.swap_remove(index.index(buffers.len()));
                buffers.push((rig.moved(buffer, streams[to]), to));
            }
            Step::Finish(stream) => rig.machine().finish(streams[stream]),
            Step::CatchUp(lag) => rig.machine().catch_up(lag),
            Step::Retire(stream) => rig.retire(streams[stream]),
            Step::Replace(stream) => {
                for (buffer, _) in buffers.extract_if(.., |(_, owner)| *owner == stream) {
                    rig.free(buffer);
                }
                streams[stream] = rig.replace(streams[stream]);
            }
            Step::SetCap(new) => {
                *cap = new;
                rig.allocator.set_cap(new);
            }
            Step::Trim => {
                rig.allocator.trim().unwrap();
                assert_eq!((rig.stats().device.cached, rig.stats().pinned.cached), (0, 0));
            }
        }
        rig.audit();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 256,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn programs_are_safe_accounted_for_and_refused_only_when_full(
        steps in prop::collection::vec(step(), 0..200),
        all_managed in prop::bool::weighted(0.25),
        exact_sizes in prop::bool::weighted(0.25),
    ) {
        let (rig, streams) = Rig::with(Model::new(TOTAL, true), |config| {
            config.all_managed = all_managed;
            config.exact_sizes = exact_sizes;
        });
        let mut program = Program { rig, streams, buffers: Vec::new(), cap: None };
        for step in steps {
            program.run(step);
        }
        for (buffer, _) in program.buffers {
            program.rig.free(buffer);
        }
        program.rig.close();
    }
}
