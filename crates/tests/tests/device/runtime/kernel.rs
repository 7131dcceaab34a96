//! Users' own kernels.

use warpwave::kernel::{FaultFlag, Kernel, KernelSpec, Work, kernel_params};

use crate::support::*;

const GATHER: &str = r"
struct Gather {
  struct Params {
    ww::u8 bias;
    ww::Span<const float> table;
    ww::Span<const int> indices;
    ww::Span<float> output;
    ww::FaultFlag fault;
  };
  struct Shared {};
  static WW_DEVICE void run(const Params& params, Shared&) {
    const ww::u64 len = ww::min(params.indices.size(), params.output.capacity);
    const ww::u64 first = ww::u64(ww::block_index()) * ww::BLOCK_THREADS + ww::thread_index();
    for (ww::u64 i = first; i < len; i += ww::u64(ww::block_count()) * ww::BLOCK_THREADS) {
      const ww::u64 index = params.indices[i];
      if (index < params.table.size()) {
        params.output[i] = params.table[index] + params.bias;
      } else {
        params.fault.raise(ww::Fault::IndexOutOfRange);
      }
    }
  }
};";

kernel_params! {
    struct GatherParams<'a> {
        bias: u8,
        table: Slice<'a, f32>,
        indices: Slice<'a, i32>,
        output: SliceMut<'a, f32>,
        fault: FaultFlag,
    }
}

fn build(device: &Device, source: &str, threads: u32) -> Result<Kernel<GatherParams<'static>>> {
    // SAFETY: the kernel checks every index, and its altered copies are never launched.
    unsafe { device.kernel(&KernelSpec::new("Gather", source.to_owned(), threads)) }
}

fn gather(
    kernel: &Kernel<GatherParams>,
    stream: &Stream,
    table: &Buffer<f32>,
    indices: &[i32],
) -> Result<Buffer<f32>> {
    let (indices, mut output) = (stream.upload(indices)?, stream.zeros(indices.len())?);
    let work = Work::items(indices.capacity() as u64, 64);
    let (table, indices) = (table.as_slice(), indices.as_slice());
    let params =
        GatherParams { bias: 1, table, indices, output: output.as_slice_mut(), fault: FaultFlag };
    kernel.launch(stream, work, params)?;
    Ok(output)
}

#[apply(every_device)]
fn a_kernel_runs_and_its_fault_reaches_the_next_wait_once(device: Device) {
    let (stream, bystander) = (device.stream().unwrap(), device.stream().unwrap());
    let kernel = build(&device, GATHER, 64).unwrap();
    let table = stream.upload(&[10.0, 20.0]).unwrap();
    let gather = |indices: &[i32]| gather(&kernel, &stream, &table, indices).unwrap();
    assert_eq!(gather(&[1; 200]).to_vec().unwrap(), [21.0; 200]);
    assert!(gather(&[]).to_vec().unwrap().is_empty());

    let partial = gather(&[0, -1, 1]);
    bystander.synchronize().unwrap();
    assert_fails!(partial.to_vec(), Error::Fault(cause) if cause.contains("out of range"));
    assert_eq!(partial.to_vec().unwrap(), [11.0, 0.0, 21.0]);
}

#[apply(every_device)]
fn a_launch_refuses_slices_and_streams_from_elsewhere(device: Device) {
    let (stream, other) = (device.stream().unwrap(), device.stream().unwrap());
    let kernel = build(&device, GATHER, 64).unwrap();
    let table = other.upload(&[1.0]).unwrap();
    assert_fails!(
        gather(&kernel, &stream, &table, &[0]),
        Error::StreamMismatch { operand: "table", .. }
    );

    let foreign = private("emu").stream().unwrap();
    assert_fails!(
        gather(&kernel, &foreign, &foreign.upload(&[1.0]).unwrap(), &[0]),
        Error::Invalid(_)
    );
}

#[apply(every_device)]
fn mistakes_in_a_kernel_are_explained(device: Device) {
    let altered = |from, to| build(&device, &GATHER.replace(from, to), 64);
    assert_fails!(
        altered("+ params.bias", "+ no_such_name"),
        Error::Compile { log, .. } if log.contains("no_such_name") && log.contains("17")
    );
    assert_fails!(
        altered("ww::u8 bias", "ww::u16 bias"),
        Error::Compile { log, .. } if log.contains("Params::bias has 1 bytes at offset 0 in Rust")
    );
    assert_fails!(
        altered("struct Shared {}", "struct Shared { char bytes[300000]; }"),
        Error::Invalid(why) | Error::Compile { log: why, .. } if why.contains("300000")
    );
    for threads in [0, 48, 2048] {
        assert_fails!(build(&device, GATHER, threads), Error::Invalid(why) if why.contains("threads"));
    }
}
