//! Recordings and the graphs made from them.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_ulonglong};

use gpu_core::{Driver, RawEvent, RawGraph, RawStream};
use hip_runtime_sys::hipError_t::*;
use hip_runtime_sys::hipStreamCaptureMode;
use parking_lot::Mutex;

use crate::capture;
use crate::device::Device;
use crate::status::{answer, require, undefined};
use crate::stream::device_of;

/// A recording and its one executable graph have the same handle, the emulator's.
static RECORDINGS: Mutex<BTreeMap<usize, &Device>> = Mutex::new(BTreeMap::new());
static GRAPHS: Mutex<BTreeMap<usize, Graph>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
struct Graph {
    device: &'static Device,
    last_launch: RawEvent,
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipStreamBeginCapture(stream: usize, mode: hipStreamCaptureMode) -> c_int {
    answer("hipStreamBeginCapture", || {
        require(stream != 0, hipErrorStreamCaptureUnsupported)?;
        require(!capture::is_active(stream), hipErrorIllegalState)?;
        // SAFETY: The emulator checks the handle.
        unsafe { device_of(stream)?.emu.begin_capture(RawStream(stream)) }?;
        capture::begin(stream, mode);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipStreamEndCapture(stream: usize, recording: &mut usize) -> c_int {
    answer("hipStreamEndCapture", || {
        let (device, is_intact) = (device_of(stream)?, capture::end(stream)?);
        // SAFETY: The emulator checks the handle.
        let RawGraph(handle) = unsafe { device.emu.end_capture(RawStream(stream)) }?;
        require(is_intact, hipErrorStreamCaptureInvalidated)?;
        RECORDINGS.lock().insert(handle, device);
        *recording = handle;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipGraphInstantiateWithFlags(
    graph: &mut usize,
    recording: usize,
    flags: c_ulonglong,
) -> c_int {
    answer("hipGraphInstantiateWithFlags", || {
        require(flags == 0, hipErrorNotSupported)?;
        let device = *RECORDINGS.lock().get(&recording).ok_or(hipErrorInvalidValue)?;
        let last_launch = device.emu.create_event(false)?;
        GRAPHS.lock().insert(recording, Graph { device, last_launch });
        *graph = recording;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphDestroy(recording: usize) -> c_int {
    answer("hipGraphDestroy", || {
        require(RECORDINGS.lock().remove(&recording).is_some(), hipErrorInvalidValue)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipGraphLaunch(graph: usize, stream: usize) -> c_int {
    answer("hipGraphLaunch", || {
        let Graph { last_launch, .. } = *GRAPHS.lock().get(&graph).ok_or(hipErrorInvalidValue)?;
        let emu = &device_of(stream)?.emu;
        // SAFETY: The emulator checks the handles.
        unsafe {
            emu.launch_graph(RawStream(stream), RawGraph(graph))?;
            Ok(emu.record_event(last_launch, RawStream(stream))?)
        }
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipGraphExecDestroy(graph: usize) -> c_int {
    answer("hipGraphExecDestroy", || {
        let Graph { device: Device { emu, .. }, last_launch } =
            GRAPHS.lock().remove(&graph).ok_or(hipErrorInvalidValue)?;
        // SAFETY: The emulator checks the handles.
        unsafe {
            if !emu.query_event(last_launch)? {
                return Err(undefined("before ROCm 6.2, a graph must outlive its launches"));
            }
            emu.destroy_event(last_launch)?;
            Ok(emu.destroy_graph(RawGraph(graph))?)
        }
    })
}
