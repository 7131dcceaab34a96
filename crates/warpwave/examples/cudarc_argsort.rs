//! An argsort of memory that `cudarc` owns, on its stream, with no copy and no wait in between.

use anyhow::{Context, Result, ensure};
use cudarc::driver::{CudaContext, CudaSlice, DevicePtr as _, DevicePtrMut as _};
use warpwave::prims::Sort;
use warpwave::{Device, DevicePtr, RawStream};

const LEN: u32 = 1_000_000;

fn main() -> Result<()> {
    // This comes first, as `cudarc` panics where there is no driver.
    let device =
        warpwave::open("cuda:0").context("this example cannot run without an NVIDIA GPU")?;
    let owner = CudaContext::new(0)?.new_stream()?;

    let host_keys: Vec<f32> = (0..LEN).map(|_| fastrand::f32()).collect();
    let order = argsort(&device, &owner.clone_htod(&host_keys)?)?;
    let order = owner.clone_dtoh(&order)?;

    let mut expected: Vec<u32> = (0..LEN).collect();
    expected.sort_by(|&a, &b| host_keys[a as usize].total_cmp(&host_keys[b as usize]));
    ensure!(order == expected, "the order is wrong");
    println!("The order of {LEN} keys on {device} matches the host's.");
    Ok(())
}

/// Queues the argsort on the stream of `keys`, which must be on `device`.
fn argsort(device: &Device, keys: &CudaSlice<f32>) -> Result<CudaSlice<u32>> {
    let (owner, len) = (keys.stream(), keys.len());
    let mut order = owner.alloc_zeros(len)?;
    {
        // The guards tell `cudarc`, when they are dropped, that work on both has been queued.
        let (keys_at, _reading) = keys.device_ptr(owner);
        let (order_at, _writing) = order.device_ptr_mut(owner);
        // SAFETY: the stream is of this device's primary context, and outlives the block.
        let stream = unsafe { device.adopt_stream(RawStream(owner.cu_stream() as usize), None) };
        // SAFETY: the slices are distinct and borrowed, and `cudarc` frees them in stream order.
        let (keys, order) = unsafe {
            let keys = stream.adopt_slice::<f32>(DevicePtr(keys_at), len)?;
            (keys, stream.adopt_slice_mut::<u32>(DevicePtr(order_at), len)?)
        };
        Sort::new().argsort_into(keys, order)?;
    }
    Ok(order)
}
