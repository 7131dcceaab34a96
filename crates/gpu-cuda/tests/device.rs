//! What only CUDA's driver promises. The behaviour of all backends is tested through the runtime.

use std::{ptr, slice};

use cudarc::driver::sys;
use gpu_core::{Driver, Error, MemoryKind};
use gpu_cuda::CudaDriver;

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_thread_without_a_context_stays_without_one() {
    let driver = CudaDriver::open(0).unwrap();
    assert!(driver.memory_info().unwrap().total > 0);
    let mut current = ptr::dangling_mut();
    // SAFETY: The driver is loaded, and the call writes one handle.
    unsafe { sys::cuCtxGetCurrent(&mut current) }.result().unwrap();
    assert!(current.is_null());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn more_than_the_device_has_is_out_of_memory() {
    let driver = CudaDriver::open(0).unwrap();
    // SAFETY: The size is above zero.
    let result = unsafe { driver.allocate(MemoryKind::Device, driver.info().total_memory * 2) };
    assert!(matches!(result, Err(Error::OutOfMemory { .. })), "{result:?}");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_upload_has_read_any_host_memory_when_it_returns() {
    const BUSY_BYTES: u64 = 256 << 20;
    let driver = CudaDriver::open(0).unwrap();
    let stream = driver.create_stream().unwrap();
    let kinds = [MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned];
    // SAFETY: Every range lies in its allocation, and the host touches only the upload's source.
    unsafe {
        let [device, managed, pinned] =
            kinds.map(|kind| driver.allocate(kind, BUSY_BYTES).unwrap());
        for len in [100, 3 << 20 | 5] {
            let on_host = |address: u64| slice::from_raw_parts_mut(address as *mut u8, len);
            let half = BUSY_BYTES / 2;
            for source in [&mut vec![0; len], on_host(managed.0 + half), on_host(pinned.0 + half)] {
                for target in [device, managed, pinned] {
                    let expected: Vec<u8> = (1..=251).cycle().take(len).collect();
                    source.copy_from_slice(&expected);
                    (0..50).for_each(|_| driver.fill(stream, device, 0, BUSY_BYTES).unwrap());
                    driver.fill(stream, target, 0, len as u64).unwrap();
                    driver.upload(stream, target, source).unwrap();
                    source.fill(0);
                    driver.download(stream, source, target).unwrap();
                    assert!(*source == expected, "{len} bytes from {source:p} to {target:x?}");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_empty_capture_survives_the_drop_of_another_driver_and_launches() {
    let driver = CudaDriver::open(0).unwrap();
    let stream = driver.create_stream().unwrap();
    // SAFETY: The handles are live.
    unsafe {
        driver.begin_capture(stream).unwrap();
        drop(CudaDriver::open(0).unwrap());
        let graph = driver.end_capture(stream).unwrap();
        driver.launch_graph(stream, graph).unwrap();
        driver.destroy_graph(graph).unwrap();
        assert_eq!(driver.synchronize_stream(stream), Ok(()));
    }
}
