//! Streams and events. Their handles are the emulator's, which no two devices share.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};

use gpu_core::{Driver, RawEvent, RawStream};
use hip_runtime_sys::hipError_t::{self, *};
use hip_runtime_sys::{hipEventDisableTiming, hipStreamNonBlocking};
use parking_lot::Mutex;

use crate::capture;
use crate::device::Device;
use crate::status::{Outcome, answer, require, undefined};

static STREAMS: Mutex<BTreeMap<usize, &Device>> = Mutex::new(BTreeMap::new());
static EVENTS: Mutex<BTreeMap<usize, Event>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
struct Event {
    device: &'static Device,
    /// The stream that last recorded it, or else the default stream.
    stream: usize,
}

/// The device of a stream. The default stream is that of the thread's current device.
pub(crate) fn device_of(stream: usize) -> Outcome<&'static Device> {
    if stream == 0 {
        return Device::current();
    }
    Ok(STREAMS.lock().get(&stream).ok_or(hipErrorContextIsDestroyed)?)
}

fn find_event(event: usize) -> Outcome<Event> {
    Ok(*EVENTS.lock().get(&event).ok_or(hipErrorInvalidHandle)?)
}

/// The device of an event whose work is asked about. HIP looks at the event's stream first.
fn ask_about(event: usize, if_captured: hipError_t) -> Outcome<&'static Device> {
    let Event { device, stream } = find_event(event)?;
    device_of(stream).map_err(|_| undefined("an event is used after its stream was destroyed"))?;
    capture::guard_stream(stream, if_captured).map(|()| device)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipStreamCreateWithFlags(stream: &mut usize, flags: c_uint) -> c_int {
    answer("hipStreamCreateWithFlags", || {
        require(flags == hipStreamNonBlocking, hipErrorNotSupported)?;
        let device = Device::current()?;
        *stream = device.emu.create_stream()?.0;
        STREAMS.lock().insert(*stream, device);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipStreamDestroy(stream: usize) -> c_int {
    answer("hipStreamDestroy", || {
        let device = STREAMS.lock().remove(&stream).ok_or(hipErrorInvalidHandle)?;
        // SAFETY: The emulator checks the handle.
        Ok(unsafe { device.emu.destroy_stream(RawStream(stream)) }?)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipStreamSynchronize(stream: usize) -> c_int {
    answer("hipStreamSynchronize", || {
        capture::guard_stream(stream, hipErrorStreamCaptureUnsupported)?;
        capture::guard_unsafe_call()?;
        // SAFETY: The emulator checks the handle.
        Ok(unsafe { device_of(stream)?.emu.synchronize_stream(RawStream(stream)) }?)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipDeviceSynchronize() -> c_int {
    answer("hipDeviceSynchronize", || {
        capture::guard_device_wait()?;
        let (device, streams) = (Device::current()?, STREAMS.lock());
        let own = streams.iter().filter(|(_, owner)| owner.ordinal == device.ordinal);
        // SAFETY: The emulator checks the handles.
        let wait = |stream| unsafe { device.emu.synchronize_stream(RawStream(stream)) };
        Ok(own.map(|(&stream, _)| stream).chain([0]).try_for_each(wait)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipStreamWaitEvent(stream: usize, event: usize, flags: c_uint) -> c_int {
    answer("hipStreamWaitEvent", || {
        require(flags == 0, hipErrorInvalidValue)?;
        ask_about(event, hipErrorStreamCaptureIsolation)?;
        // SAFETY: The emulator checks the handles.
        Ok(unsafe { device_of(stream)?.emu.wait_event(RawStream(stream), RawEvent(event)) }?)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipEventCreateWithFlags(event: &mut usize, flags: c_uint) -> c_int {
    answer("hipEventCreateWithFlags", || {
        require(flags & !hipEventDisableTiming == 0, hipErrorNotSupported)?;
        let device = Device::current()?;
        *event = device.emu.create_event(flags == 0)?.0;
        EVENTS.lock().insert(*event, Event { device, stream: 0 });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventDestroy(event: usize) -> c_int {
    answer("hipEventDestroy", || {
        let Event { device, .. } = EVENTS.lock().remove(&event).ok_or(hipErrorInvalidHandle)?;
        // SAFETY: The emulator checks the handle.
        Ok(unsafe { device.emu.destroy_event(RawEvent(event)) }?)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipEventRecord(event: usize, stream: usize) -> c_int {
    answer("hipEventRecord", || {
        let device = device_of(stream)?;
        require(find_event(event)?.device.ordinal == device.ordinal, hipErrorInvalidHandle)?;
        // SAFETY: The emulator checks the handles.
        unsafe { device.emu.record_event(RawEvent(event), RawStream(stream)) }?;
        EVENTS.lock().insert(event, Event { device, stream });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipEventQuery(event: usize) -> c_int {
    answer("hipEventQuery", || {
        capture::guard_unsafe_call()?;
        let device = ask_about(event, hipErrorCapturedEvent)?;
        // SAFETY: The emulator checks the handle.
        require(unsafe { device.emu.query_event(RawEvent(event)) }?, hipErrorNotReady)
    })
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn hipEventSynchronize(event: usize) -> c_int {
    answer("hipEventSynchronize", || {
        capture::guard_unsafe_call()?;
        let device = ask_about(event, hipErrorCapturedEvent)?;
        // SAFETY: The emulator checks the handle.
        Ok(unsafe { device.emu.synchronize_event(RawEvent(event)) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(millis: &mut f32, start: usize, end: usize) -> c_int {
    answer("hipEventElapsedTime", || {
        // SAFETY: The emulator checks the handles.
        let time = unsafe { find_event(start)?.device.emu.elapsed(RawEvent(start), RawEvent(end)) };
        *millis = time?.as_secs_f32() * 1e3;
        Ok(())
    })
}
