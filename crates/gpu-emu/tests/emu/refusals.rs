//! What real runtimes refuse, the emulator refuses.

use gpu_core::{DevicePtr, Driver, Error, Geometry, MemoryKind};
use rstest::rstest;

use crate::rig::{DEFAULT_STREAM, Rig, assert_refused, params};

#[rstest]
fn allocations_are_neither_empty_nor_too_large(
    #[values(MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned)] kind: MemoryKind,
) {
    let driver = Rig::new("memory=1000").driver;
    unsafe {
        assert_refused(driver.allocate(kind, 0), "zero bytes");
        let memory = driver.allocate(kind, 600).unwrap();
        assert_eq!(memory.0 % 256, 0);
        let free = if kind == MemoryKind::Pinned { 1000 } else { 400 };
        assert_eq!(driver.memory_info().unwrap().free, free);
        for requested in [401, u64::MAX] {
            let limit = "400 of 1000 bytes are free";
            let expected = Error::out_of_memory(kind, requested, limit);
            assert_eq!(driver.allocate(kind, requested), Err(expected));
        }
        driver.free(kind, memory).unwrap();
        assert_refused(driver.free(kind, memory), "freed before");
        driver.allocate(kind, 1000).unwrap();
    }
}

#[test]
fn more_than_the_host_has_is_out_of_memory() {
    let driver = Rig::new(&format!("memory={}", u64::MAX)).driver;
    for bytes in [1 << 62, u64::MAX] {
        let result = unsafe { driver.allocate(MemoryKind::Device, bytes) };
        assert!(matches!(result, Err(Error::OutOfMemory { .. })), "{result:?}");
    }
    assert_eq!(driver.memory_info().unwrap().free, u64::MAX);
}

#[test]
fn managed_memory_needs_its_capability() {
    let result =
        unsafe { Rig::new("without=managed_memory").driver.allocate(MemoryKind::Managed, 4) };
    assert!(matches!(result, Err(Error::Unsupported { .. })), "{result:?}");
}

#[test]
fn ranges_lie_inside_one_allocation() {
    let rig = Rig::new("");
    let (driver, stream, memory, other) =
        (&rig.driver, DEFAULT_STREAM, rig.fresh(4), rig.fresh(99));
    let at = |offset| DevicePtr(memory.0.wrapping_add_signed(offset));
    unsafe {
        for (offset, bytes) in [(0, 17), (15, 2), (16, 1), (-1, 2), (0, 0)] {
            let host = &mut vec![0; bytes];
            let bytes = bytes as u64;
            assert_refused(driver.fill(stream, at(offset), 0, bytes), "allocation");
            assert_refused(driver.copy(stream, at(offset), other, bytes), "allocation");
            assert_refused(driver.copy(stream, other, at(offset), bytes), "allocation");
            assert_refused(driver.upload(stream, at(offset), host), "allocation");
            assert_refused(driver.download(stream, host, at(offset)), "allocation");
        }
        assert_refused(driver.fill(stream, at(1), 0, u64::MAX), "allocation");
        assert_refused(driver.copy(stream, at(7), at(0), 8), "overlap");
        driver.copy(stream, at(8), at(0), 8).unwrap();
        assert_refused(driver.free(MemoryKind::Device, at(4)), "starts there");
        assert_refused(driver.free(MemoryKind::Pinned, memory), "no pinned memory");
    }
}

#[test]
fn launches_fit_the_device_and_the_kernel() {
    let rig = Rig::new("rdna,max_blocks=100000000");
    let kernel = rig.kernel(64, "", "").raw;
    let params = params(DevicePtr(0), DevicePtr(0), false);
    let launch = |blocks, threads, params: &[u8]| unsafe {
        rig.driver.launch(DEFAULT_STREAM, kernel, Geometry::new(blocks, threads), params)
    };
    assert_refused(launch(0, 64, &params), "from 1 to");
    assert_refused(launch(100_000_001, 64, &params), "to 100000000 blocks");
    assert_refused(launch(1 << 26, 64, &params), "at most 4294967295 threads");
    for threads in [0, 32, 2048] {
        assert_refused(launch(1, threads, &params), "compiled for 64 threads");
    }
    assert_refused(launch(1, 64, &params[1..]), "takes 24 bytes");
    launch(1, 64, &params).and_then(|()| rig.wait()).unwrap();
}

#[test]
fn stale_and_foreign_handles_are_refused() {
    let (driver, other) = (Rig::new("").driver, Rig::new("").driver);
    let (stream, event) = (driver.create_stream().unwrap(), driver.create_event(false).unwrap());
    other.create_stream().unwrap();
    unsafe {
        assert_refused(other.synchronize_stream(stream), "not of this device");
        let graph = driver.begin_capture(stream).and_then(|()| driver.end_capture(stream)).unwrap();
        driver.destroy_graph(graph).unwrap();
        driver.destroy_event(event).unwrap();
        driver.destroy_stream(stream).unwrap();
        assert_refused(driver.launch_graph(DEFAULT_STREAM, graph), "graph");
        assert_refused(driver.query_event(event), "event");
        assert_refused(driver.destroy_stream(stream), "stream");
        assert_refused(driver.destroy_stream(DEFAULT_STREAM), "stream");
    }
}

#[test]
fn a_capturing_stream_takes_only_copies_fills_and_launches() {
    let rig = Rig::new("");
    let (driver, memory) = (&rig.driver, rig.fresh(1));
    let (stream, event) = (driver.create_stream().unwrap(), driver.create_event(false).unwrap());
    unsafe {
        assert_refused(driver.begin_capture(DEFAULT_STREAM), "default stream");
        assert_refused(driver.end_capture(stream), "has not begun");
        let graph = driver.begin_capture(stream).and_then(|()| driver.end_capture(stream)).unwrap();
        driver.begin_capture(stream).unwrap();
        for result in [
            driver.synchronize_stream(stream),
            driver.download(stream, &mut [0], memory),
            driver.upload(stream, memory, &[0]),
            driver.record_event(event, stream),
            driver.wait_event(stream, event),
            driver.launch_graph(stream, graph),
            driver.begin_capture(stream),
        ] {
            assert!(matches!(result, Err(Error::Capturing { .. })), "{result:?}");
        }
        assert_eq!(rig.read(rig.upload(&[5]), 1), [5], "other streams go on");
        driver.end_capture(stream).and_then(|_| driver.synchronize_stream(stream)).unwrap();
    }
}
