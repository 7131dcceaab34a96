//! The double refuses what HIP does. These call it as a C program would.

use std::ffi::c_int;
use std::{ptr, thread};

use hip_runtime_sys::hipError_t::{self, *};
use hip_runtime_sys::hipStreamCaptureMode::{self, *};
use hip_runtime_sys::{hipMemAttachGlobal, hipStreamNonBlocking};
use parking_lot::Mutex;
use rstest::rstest;

use crate::capture::*;
use crate::device::*;
use crate::graph::*;
use crate::memory::*;
use crate::module::*;
use crate::status::hipGetLastError;
use crate::stream::*;

/// A capture restricts the whole process.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

const KERNEL: &str = "
    #define WW_BLOCK_THREADS 64
    struct WwKernel { struct Params { int scope; }; struct Shared { int words[4]; }; };
    void ww_entry(WwKernel::Params params) {
      int word = 0;
      __hip_atomic_fetch_or(&word, 1, __ATOMIC_RELAXED, params.scope);
    }";
const AGENT_SCOPE: i32 = 4;
const SYSTEM_SCOPE: i32 = 5;

#[track_caller]
fn assert_code(code: c_int, expected: hipError_t) {
    assert_eq!(code, expected as c_int, "expected {expected:?}");
}

/// What a successful call writes.
#[track_caller]
fn output<T: Default>(call: impl FnOnce(&mut T) -> c_int) -> T {
    let mut value = T::default();
    assert_code(call(&mut value), hipSuccess);
    value
}

fn new_stream() -> usize {
    output(|stream| hipStreamCreateWithFlags(stream, hipStreamNonBlocking))
}

fn recorded_event(stream: usize) -> usize {
    let event = output(|event| hipEventCreateWithFlags(event, 0));
    assert_code(hipEventRecord(event, stream), hipSuccess);
    event
}

/// Runs `during` in a capture, and returns the status of ending that.
fn captured(stream: usize, mode: hipStreamCaptureMode, during: impl FnOnce()) -> c_int {
    assert_code(hipStreamBeginCapture(stream, mode), hipSuccess);
    during();
    hipStreamEndCapture(stream, &mut 0)
}

fn load(module: &mut usize, arch: &str) -> c_int {
    let object = crate::hiprtc::compile(KERNEL, arch, 64).unwrap();
    // SAFETY: It is a code object.
    unsafe { hipModuleLoadData(module, object.as_ptr()) }
}

fn launch(kernel: usize, blocks: u32, shared_bytes: u32, scope: i32) -> c_int {
    let (arguments, extra) = ([ptr::from_ref(&scope).cast()], ptr::null());
    // SAFETY: The argument is the kernel's.
    unsafe {
        hipModuleLaunchKernel(kernel, blocks, 1, 1, 64, 1, 1, shared_bytes, 0, &arguments[0], extra)
    }
}

#[test]
fn no_bytes_are_null_on_the_device_and_an_error_when_managed() {
    let _alone = ONE_AT_A_TIME.lock();
    let mut address = 1;
    assert_code(hipMalloc(&mut address, 0), hipSuccess);
    assert_eq!(address, 0);
    assert_code(hipMallocManaged(&mut address, 0, hipMemAttachGlobal), hipErrorInvalidValue);
}

#[test]
fn memory_has_bounds_and_a_kind_and_is_freed_once() {
    let _alone = ONE_AT_A_TIME.lock();
    let address = output(|address| hipMalloc(address, 256));
    assert_code(hipMemsetAsync(address, 0, 257, 0), hipErrorInvalidValue);
    assert_code(hipHostFree(address), hipErrorInvalidValue);
    assert_code(hipFree(address), hipSuccess);
    assert_code(hipFree(address), hipErrorInvalidValue);
}

#[test]
fn the_last_error_stays_until_it_is_read() {
    assert_code(hipSetDevice(2), hipErrorInvalidDevice);
    assert_code(hipSetDevice(0), hipSuccess);
    assert_code(hipGetLastError(), hipErrorInvalidDevice);
    assert_code(hipGetLastError(), hipSuccess);
}

#[test]
fn each_thread_has_its_own_device() {
    let first_devices = new_stream();
    assert_code(hipSetDevice(1), hipSuccess);
    assert_eq!(thread::spawn(|| output(|device| hipGetDevice(device))).join().unwrap(), 0);
    assert_code(hipEventRecord(recorded_event(0), first_devices), hipErrorInvalidHandle);
}

#[test]
fn a_launch_keeps_to_the_limits() {
    let _alone = ONE_AT_A_TIME.lock();
    let kernel = output(|module| load(module, "gfx90a:sramecc+:xnack+"));
    assert_code(launch(kernel, 0, 16, AGENT_SCOPE), hipErrorInvalidValue);
    assert_code(launch(kernel, 1 << 26, 16, AGENT_SCOPE), hipErrorInvalidConfiguration);
    assert_code(launch(kernel, 1, 65_537, AGENT_SCOPE), hipErrorInvalidValue);
    assert_code(launch(kernel, 1, 15, AGENT_SCOPE), hipErrorUnknown);
    for (scope, outcome) in [(AGENT_SCOPE, hipSuccess), (SYSTEM_SCOPE, hipErrorLaunchFailure)] {
        assert_code(launch(kernel, 1, 16, scope), hipSuccess);
        assert_code(hipStreamSynchronize(0), outcome);
    }
    assert_code(hipSetDevice(1), hipSuccess);
    assert_code(launch(kernel, 1, 16, AGENT_SCOPE), hipErrorInvalidDevice);
}

#[test]
fn code_for_another_architecture_does_not_load() {
    let _alone = ONE_AT_A_TIME.lock();
    assert_code(load(&mut 0, "gfx90a:sramecc+:xnack-"), hipErrorNoBinaryForGpu);
}

#[rstest]
#[case(hipStreamCaptureModeGlobal, hipStreamCaptureModeGlobal, false)]
#[case(hipStreamCaptureModeGlobal, hipStreamCaptureModeRelaxed, true)]
#[case(hipStreamCaptureModeThreadLocal, hipStreamCaptureModeGlobal, true)]
#[case(hipStreamCaptureModeRelaxed, hipStreamCaptureModeGlobal, true)]
fn the_modes_say_whether_another_thread_can_allocate(
    #[case] capture_mode: hipStreamCaptureMode,
    #[case] mut thread_mode: hipStreamCaptureMode,
    #[case] is_allowed: bool,
) {
    let _alone = ONE_AT_A_TIME.lock();
    let allocate = move || {
        hipThreadExchangeStreamCaptureMode(&mut thread_mode);
        assert_eq!(hipMalloc(&mut 0, 1) == 0, is_allowed);
    };
    let ended = captured(new_stream(), capture_mode, || thread::spawn(allocate).join().unwrap());
    assert_code(ended, if is_allowed { hipSuccess } else { hipErrorStreamCaptureInvalidated });
}

#[rstest]
#[case::device(|_, _| hipDeviceSynchronize(), hipErrorStreamCaptureUnsupported)]
#[case::stream(|stream, _| hipStreamSynchronize(stream), hipErrorStreamCaptureUnsupported)]
#[case::query(|_, event| hipEventQuery(event), hipErrorCapturedEvent)]
#[case::event(|_, event| hipEventSynchronize(event), hipErrorCapturedEvent)]
#[case::other_stream(|_, event| hipStreamWaitEvent(0, event, 0), hipErrorStreamCaptureIsolation)]
fn even_a_relaxed_capture_forbids_waits(
    #[case] wait: fn(usize, usize) -> c_int,
    #[case] refusal: hipError_t,
) {
    let _alone = ONE_AT_A_TIME.lock();
    let stream = new_stream();
    let earlier = recorded_event(stream);
    let during = || assert_code(wait(stream, earlier), refusal);
    let ended = captured(stream, hipStreamCaptureModeRelaxed, during);
    assert_code(ended, hipErrorStreamCaptureInvalidated);
}

#[test]
fn an_event_must_not_outlive_its_stream() {
    let _alone = ONE_AT_A_TIME.lock();
    let stream = new_stream();
    let event = recorded_event(stream);
    assert_code(hipStreamDestroy(stream), hipSuccess);
    assert_code(hipEventQuery(event), hipErrorUnknown);
}

#[test]
fn a_graph_must_outlive_its_launches() {
    let _alone = ONE_AT_A_TIME.lock();
    let (stream, address) = (new_stream(), output(|address| hipMalloc(address, 1)));
    assert_code(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed), hipSuccess);
    assert_code(hipMemsetAsync(address, 0, 1, stream), hipSuccess);
    let recording = output(|recording| hipStreamEndCapture(stream, recording));
    let graph = output(|graph| hipGraphInstantiateWithFlags(graph, recording, 0));
    assert_code(hipGraphLaunch(graph, stream), hipSuccess);
    assert_code(hipGraphExecDestroy(graph), hipErrorUnknown);
}
