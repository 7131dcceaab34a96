//! Sorts, reduces, selects and merges on the best device present, and checks the results.

use anyhow::{Result, ensure};
use warpwave::Stream;
use warpwave::prims::{self, Sort, op, pred};

fn main() -> Result<()> {
    let device = warpwave::open("auto")?;
    let stream = device.stream()?;
    // The emulator is built for correctness, not speed.
    let len = if device.info().id.starts_with("emu") { 200_000 } else { 20_000_000 };
    println!("{len} random u32 keys on {device}");

    let mut host_keys: Vec<u32> = std::iter::repeat_with(|| fastrand::u32(..)).take(len).collect();
    let keys = stream.upload(&host_keys)?;
    let mut sorted = stream.alloc(len)?;
    let middle = u32::MAX / 2;

    // These calls only queue work. The length of `upper` stays on the device.
    timed(&stream, "sort", || Sort::new().run_into(&keys, &mut sorted))?;
    let sum = timed(&stream, "reduce", || prims::reduce(&sorted, op::Sum))?;
    let upper = timed(&stream, "select", || prims::select(&sorted, pred::gt(middle)))?;
    let merged = timed(&stream, "merge", || prims::merge(&sorted, &upper))?;

    host_keys.sort_unstable();
    let host_sum = host_keys.iter().copied().fold(0, u32::wrapping_add);
    let host_upper: Vec<u32> = host_keys.iter().copied().filter(|&key| key > middle).collect();
    let mut host_merged = [&host_keys[..], &host_upper].concat();
    host_merged.sort();
    ensure!(sorted.to_vec()? == host_keys, "the sort is wrong");
    ensure!(sum.read()? == host_sum, "the sum is wrong");
    ensure!(upper.to_vec()? == host_upper, "the selection is wrong");
    ensure!(merged.to_vec()? == host_merged, "the merge is wrong");
    println!("All four results match the host's.");
    Ok(())
}

/// Prints the device time of a second call. The first compiles the kernels or finds them on disk.
fn timed<R>(
    stream: &Stream,
    name: &str,
    mut call: impl FnMut() -> warpwave::Result<R>,
) -> Result<R> {
    call()?;
    let start = stream.record()?;
    let result = call()?;
    let time = stream.record()?.since(&start)?;
    println!("  {name:<6} {:9.3} ms", time.as_secs_f64() * 1e3);
    Ok(result)
}
