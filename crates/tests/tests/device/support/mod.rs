//! The devices on which tests run, and what tests share.

pub(crate) mod data;
mod kernel_log;
pub(crate) mod probe;
mod roomy;
pub(crate) mod sorting;
pub(crate) mod watchdog;

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

pub(crate) use proptest::prelude::*;
pub(crate) use rstest::rstest;
pub(crate) use rstest_reuse::apply;
pub(crate) use warpwave::prims::{self, Merge, Scan, Sort, op, pred};
pub(crate) use warpwave::*;

pub(crate) use self::data::{Data, NUMBERS, Pattern};
pub(crate) use self::roomy::Roomy;

/// Runs a body with `#[case] device: Device` at both wave sizes, and on the chosen device. The seed
/// interleaves blocks; wave32 is left without one, so that it runs on all cores.
#[rstest_reuse::template]
#[rstest]
#[case::on_emu_wave32(crate::support::shared("emu:wave32"))]
#[case::on_emu_wave64(crate::support::shared("emu:wave64,seed=1"))]
#[ignore = "runs on WARPWAVE_TEST_DEVICE: cargo xtask test --device D"]
#[case::on_chosen(crate::support::chosen())]
pub(crate) fn every_device(#[case] device: Device) {}

/// The device `name`, opened once so that tests share its kernels.
pub(crate) fn shared(name: &str) -> Device {
    static OPEN: LazyLock<Mutex<HashMap<String, Device>>> = LazyLock::new(Mutex::default);
    let mut devices = OPEN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    devices.entry(name.into()).or_insert_with(|| private(name)).clone()
}

/// The device `name` with an allocator of its own, for tests of statistics and limits.
pub(crate) fn private(name: &str) -> Device {
    kernel_log::start();
    open(name).unwrap_or_else(|error| panic!("cannot test on {name}: {error}"))
}

pub(crate) fn chosen() -> Device {
    shared(&std::env::var("WARPWAVE_TEST_DEVICE").expect("WARPWAVE_TEST_DEVICE names the device"))
}

/// The kinds of memory that the device has. Managed memory must be refused where it is lacking.
pub(crate) fn memory_kinds(stream: &Stream) -> Vec<MemoryKind> {
    if stream.device().target().capabilities.has(Capability::ManagedMemory) {
        return vec![MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];
    }
    let refused = Buffer::<u8>::new(stream, DType::U8, 1, MemoryKind::Managed);
    assert!(matches!(refused, Err(Error::Unsupported { .. })));
    vec![MemoryKind::Device, MemoryKind::Pinned]
}

/// Short lengths, and those around the first tile boundaries of the kernels of `algorithm`.
pub(crate) fn edge_lens(
    device: &Device,
    algorithm: &str,
    item: DType,
    value: Option<DType>,
) -> Vec<usize> {
    let mut lens = vec![0, 1, 2, 15, 16, 17, 31, 33, 63, 65, 255, 257];
    for tile in tile_lens(device, algorithm, item, value) {
        lens.extend([tile - 1, tile, tile + 1, 2 * tile, 2 * tile + 1]);
    }
    lens
}

/// A length of `tiles` whole tiles of `algorithm` and a part of another.
pub(crate) fn len_of_tiles(device: &Device, algorithm: &str, item: DType, tiles: usize) -> usize {
    tile_lens(device, algorithm, item, None).last().unwrap() * tiles + 77
}

pub(crate) fn tile_lens(
    device: &Device,
    algorithm: &str,
    item: DType,
    value: Option<DType>,
) -> Vec<usize> {
    let value_bytes = value.map_or(0, DType::container_bytes);
    let all = prims::tile_lens(device.target(), item.container_bytes(), value_bytes);
    let lens: Vec<_> = all.iter().filter(|of| of.0 == algorithm).map(|of| of.1 as usize).collect();
    assert!(!lens.is_empty(), "{algorithm} has no kernels");
    lens
}

/// Checks `property` on a few values of `strategy`, the same ones in every run.
pub(crate) fn for_all<S: Strategy>(strategy: S, property: impl Fn(S::Value)) {
    let config = ProptestConfig {
        cases: 24,
        max_shrink_iters: 32,
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(2026),
        ..ProptestConfig::default()
    };
    let mut runner = proptest::test_runner::TestRunner::new(config);
    let outcome = runner.run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}

/// Asserts that a call failed with an error that matches a pattern.
macro_rules! assert_fails {
    ($outcome:expr, $error:pat $(if $guard:expr)?) => {
        match $outcome {
            Err($error) $(if $guard)? => {}
            Err(other) => panic!("wrong error: {other:?}"),
            Ok(_) => panic!("the call succeeded"),
        }
    };
}
