//! Several threads on one allocator.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use gpu_core::{Error, MemoryKind};
use rstest::rstest;

use crate::driver::Call;
use crate::rig::{KIB, MIB, Rig};

/// Turns a deadlock into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// Holds up the next `call` of the driver until another thread has run `body`.
fn meanwhile(rig: &Arc<Rig>, call: Call, body: impl FnOnce(&Rig) + Send + 'static) {
    let shared = Arc::clone(rig);
    let hook = move || {
        let (finished, finish) = mpsc::channel();
        thread::spawn(move || {
            body(&shared);
            finished.send(())
        });
        finish.recv_timeout(PATIENCE).expect("the other thread was blocked or failed");
    };
    rig.model.script.lock().during = Some((call, Box::new(hook)));
}

#[test]
fn a_block_freed_with_work_queued_is_not_given_to_another_thread() {
    let (rig, [first, second]) = Rig::new(MIB);
    let allocate =
        || thread::scope(|scope| scope.spawn(|| rig.buffer(KIB, second)).join().unwrap());
    let block = rig.cycle(KIB, first);
    assert_ne!(allocate().address, block);
    rig.machine().finish(first);
    assert_eq!(allocate().address, block);
}

#[rstest]
fn cache_hits_go_on_during_slow_driver_calls(
    #[values(Call::Allocate, Call::Wait, Call::Free)] call: Call,
) {
    let (rig, [slow, quick]) = Rig::new(MIB);
    let rig = Arc::new(rig);
    let buffer = rig.buffer(KIB, quick);
    meanwhile(&rig, call, move |rig| {
        let block = rig.free(buffer);
        assert_eq!(rig.buffer(KIB, quick).address, block);
    });
    rig.cycle(2 * KIB, slow);
    rig.allocator.trim().unwrap();
    assert_eq!(rig.stats().cache_hits, 1);
}

#[test]
fn a_block_cached_during_a_release_is_released_too() {
    let (rig, [slow, quick]) = Rig::new(MIB);
    let rig = Arc::new(rig);
    rig.cycle(KIB, slow);
    meanwhile(&rig, Call::Wait, move |rig| {
        rig.cycle(2 * KIB, quick);
    });
    rig.buffer(MIB, slow);
    assert_eq!(rig.stats().driver_frees, 2);
}

#[rstest]
fn threads_allocate_trim_capture_and_replace_streams(
    #[values(MemoryKind::Device, MemoryKind::Managed)] kind: MemoryKind,
) {
    const THREADS: usize = 4;
    const STEPS: usize = 1500;
    const SIZES: [u64; 5] = [KIB, 3 * KIB, 7000, 12 * KIB, 16 * KIB];
    // Buffers in use always fit, but not together with a cached block of each size.
    let (rig, streams) = Rig::new::<THREADS>(16 * KIB * THREADS as u64);
    let start = Barrier::new(THREADS);
    let work = |thread: usize| {
        let mut stream = streams[thread];
        start.wait();
        for step in 0..STEPS {
            match rig.fill(kind, SIZES[(step * (thread + 1) / 3) % SIZES.len()], stream) {
                Ok(buffer) => _ = rig.free(buffer),
                // Another thread's capture or refill can keep the cache from making room.
                Err(error) => assert!(matches!(error, Error::OutOfMemory { .. }), "{error}"),
            }
            match (step + thread * 7) % 50 {
                0 => stream = rig.replace(stream),
                1 => assert!(matches!(rig.allocator.trim(), Ok(()) | Err(Error::Capturing { .. }))),
                2 => rig.capturing(thread::yield_now),
                phase if phase % 4 == 0 => rig.machine().catch_up(3),
                _ => {}
            }
        }
    };
    thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || work(thread));
        }
    });
    let stats = rig.stats();
    assert_eq!((stats.requests, stats.device.in_use), ((THREADS * STEPS) as u64, 0));
    assert!(stats.cache_hits > 0 && stats.driver_frees > 0, "{stats:?}");
    rig.close();
}
