//! The [`Driver`] of an AMD device.

use std::sync::Arc;
use std::time::Duration;
use std::{mem, ptr};

use gpu_core::{
    Binary, DeviceInfo, DevicePtr, Driver, Geometry, MemoryInfo, MemoryKind, RawEvent, RawGraph,
    RawKernel, RawStream, Result,
};
use hip_runtime_sys::hipMemcpyKind::hipMemcpyDefault;
use hip_runtime_sys::hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
use hip_runtime_sys::{hipEventDefault, hipEventDisableTiming, hipStreamNonBlocking};
use parking_lot::Mutex;

use crate::context::{Context, first_failure};
use crate::kernel::Kernel;
use crate::memory::{pointer, size};
use crate::status::{Status, call};
use crate::{device, epoch, memory};

/// The streams that any driver is capturing. Waiting for any whole device would ruin the graphs.
static CAPTURES: Mutex<Vec<RawStream>> = Mutex::new(Vec::new());

/// One AMD device.
///
/// Some calls wait for their stream here that do not on CUDA: uploading, beginning a capture, and
/// destroying a stream or a graph. Dropping the driver waits for the device, which HIP forbids
/// while another library captures a graph.
#[derive(Debug)]
pub struct HipDriver {
    info: DeviceInfo,
    context: Context,
    /// A [`RawKernel`] is the address of one of these, so a launch takes no lock.
    kernels: Mutex<Vec<Arc<Kernel>>>,
    /// Unlike HIP's other objects, a graph must not be used by two threads at once.
    graph_launches: Mutex<()>,
}

impl HipDriver {
    /// Opens the device `hip:ordinal`.
    ///
    /// Beside the errors of [`device_count`](crate::device_count), a device that is absent or older
    /// than `gfx900` is an [`Error::NoDevice`](gpu_core::Error).
    pub fn open(ordinal: u32) -> Result<Self> {
        let (device, info) = device::find(ordinal)?;
        let context = Context { device };
        Ok(Self { info, context, kernels: Mutex::default(), graph_launches: Mutex::default() })
    }
}

impl Drop for HipDriver {
    fn drop(&mut self) {
        let kernels = mem::take(self.kernels.get_mut());
        let captures = CAPTURES.lock();
        // SAFETY: The kernels are unloaded only after all queued work has run.
        let unload = || unsafe {
            call!(hipDeviceSynchronize())?;
            kernels.iter().try_for_each(|kernel| kernel.unload())
        };
        if !captures.is_empty() || self.context.dispose(unload).is_err() {
            // They stay loaded, so their images must stay too.
            mem::forget(kernels);
        }
    }
}

/// The HIP handle that a raw one stands for.
fn handle<T>(raw: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(raw)
}

/// Waits for a stream, which must be live.
unsafe fn drain(stream: RawStream) -> Result<()> {
    // SAFETY: The caller passes a live stream.
    unsafe { call!(hipStreamSynchronize(handle(stream.0))) }
}

// SAFETY: Each method is the HIP call with that meaning, made with the device current.
unsafe impl Driver for HipDriver {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        self.context.enter_relaxed(memory::info)
    }

    unsafe fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<DevicePtr> {
        self.context.enter_relaxed(|| memory::allocate(kind, bytes))
    }

    unsafe fn free(&self, kind: MemoryKind, memory: DevicePtr) -> Result<()> {
        // SAFETY: The caller passes an allocation of `kind` that no work uses.
        self.context.dispose(|| unsafe { memory::free(kind, memory) })
    }

    unsafe fn upload(&self, stream: RawStream, target: DevicePtr, source: &[u8]) -> Result<()> {
        let (host, bytes) = (source.as_ptr().cast(), source.len());
        // SAFETY: The caller passes a live stream and range.
        self.context.enter_relaxed(|| unsafe {
            memory::copy_and_wait(handle(stream.0), pointer(target), host, bytes)
        })
    }

    unsafe fn download(
        &self,
        stream: RawStream,
        target: &mut [u8],
        source: DevicePtr,
    ) -> Result<()> {
        let (bytes, host) = (target.len(), target.as_mut_ptr().cast());
        // SAFETY: The caller passes a live stream and range.
        self.context.enter_relaxed(|| unsafe {
            memory::copy_and_wait(handle(stream.0), host, pointer(source), bytes)
        })
    }

    unsafe fn copy(
        &self,
        stream: RawStream,
        target: DevicePtr,
        source: DevicePtr,
        bytes: u64,
    ) -> Result<()> {
        let (target, source) = (pointer(target), pointer(source));
        // SAFETY: The caller passes a live stream and live ranges.
        self.context.enter(|| unsafe {
            call!(hipMemcpyAsync(target, source, size(bytes), hipMemcpyDefault, handle(stream.0)))
        })
    }

    unsafe fn fill(
        &self,
        stream: RawStream,
        target: DevicePtr,
        value: u8,
        bytes: u64,
    ) -> Result<()> {
        // SAFETY: The caller passes a live stream and range.
        self.context.enter(|| unsafe {
            call!(hipMemsetAsync(pointer(target), value.into(), size(bytes), handle(stream.0)))
        })
    }

    fn create_stream(&self) -> Result<RawStream> {
        let mut stream = ptr::null_mut();
        // SAFETY: It writes one handle.
        self.context.enter_relaxed(|| unsafe {
            call!(hipStreamCreateWithFlags(&mut stream, hipStreamNonBlocking))
        })?;
        Ok(RawStream(stream.expose_provenance()))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        // SAFETY: The caller passes a live stream.
        self.context.dispose(|| unsafe {
            let drained = drain(stream);
            epoch::end(self.context.device, stream);
            first_failure(drained, call!(hipStreamDestroy(handle(stream.0))))
        })
    }

    unsafe fn forget_stream(&self, stream: RawStream) -> Result<()> {
        if !epoch::is_open(self.context.device, stream) {
            return Ok(());
        }
        // SAFETY: The caller passes a live stream.
        self.context.dispose(|| unsafe {
            let drained = drain(stream);
            epoch::end(self.context.device, stream);
            drained
        })
    }

    unsafe fn synchronize_stream(&self, stream: RawStream) -> Result<()> {
        // SAFETY: The caller passes a live stream.
        self.context.enter_relaxed(|| unsafe { drain(stream) })
    }

    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        // SAFETY: The caller passes live handles.
        let wait = || unsafe { call!(hipStreamWaitEvent(handle(stream.0), handle(event.0), 0)) };
        epoch::unless_complete(event, || self.context.enter(wait))
    }

    fn create_event(&self, timed: bool) -> Result<RawEvent> {
        let flags = if timed { hipEventDefault } else { hipEventDisableTiming };
        let mut event = ptr::null_mut();
        // SAFETY: It writes one handle.
        let create = || unsafe { call!(hipEventCreateWithFlags(&mut event, flags)) };
        self.context.enter_relaxed(create)?;
        Ok(RawEvent(event.expose_provenance()))
    }

    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()> {
        epoch::forget_event(event);
        // SAFETY: The caller passes a live event.
        self.context.dispose(|| unsafe { call!(hipEventDestroy(handle(event.0))) })
    }

    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        // SAFETY: The caller passes live handles.
        let record = || unsafe { call!(hipEventRecord(handle(event.0), handle(stream.0))) };
        self.context.enter(record)?;
        epoch::note_record(event, self.context.device, stream);
        Ok(())
    }

    unsafe fn query_event(&self, event: RawEvent) -> Result<bool> {
        // SAFETY: The caller passes a live event.
        let query = || unsafe { call!(hipEventQuery(handle(event.0))) };
        match epoch::unless_complete(event, || self.context.enter_relaxed(query)) {
            Err(error) if Status::NOT_READY.caused(&error) => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()> {
        // SAFETY: The caller passes a live event.
        let wait = || unsafe { call!(hipEventSynchronize(handle(event.0))) };
        epoch::unless_complete(event, || self.context.enter_relaxed(wait))
    }

    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let mut millis = 0.0;
        // SAFETY: The caller passes live events, and the call writes one float.
        self.context.enter_relaxed(|| unsafe {
            call!(hipEventElapsedTime(&mut millis, handle(start.0), handle(end.0)))
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(millis) / 1e3).unwrap_or_default())
    }

    unsafe fn load(&self, binary: &Binary) -> Result<RawKernel> {
        // SAFETY: The caller passes machine code for this device.
        let kernel = Arc::new(self.context.enter_relaxed(|| unsafe { Kernel::load(binary) })?);
        self.kernels.lock().push(Arc::clone(&kernel));
        Ok(RawKernel(Arc::as_ptr(&kernel).expose_provenance()))
    }

    unsafe fn launch(
        &self,
        stream: RawStream,
        kernel: RawKernel,
        geometry: Geometry,
        params: &[u8],
    ) -> Result<()> {
        // SAFETY: `self.kernels` keeps the kernel, and the caller vouches for the rest.
        self.context.enter(|| unsafe {
            (*handle::<Kernel>(kernel.0)).launch(handle(stream.0), geometry, params)
        })
    }

    unsafe fn begin_capture(&self, stream: RawStream) -> Result<()> {
        // SAFETY: The caller passes a live stream.
        self.context.enter_relaxed(|| unsafe {
            drain(stream)?;
            epoch::end(self.context.device, stream);
            let mut captures = CAPTURES.lock();
            call!(hipStreamBeginCapture(handle(stream.0), hipStreamCaptureModeRelaxed))?;
            captures.push(stream);
            Ok(())
        })
    }

    unsafe fn end_capture(&self, stream: RawStream) -> Result<RawGraph> {
        let (mut recording, mut graph) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: The caller passes a live stream. The graph does not need its recording.
        let made = self.context.enter_relaxed(|| unsafe {
            call!(hipStreamEndCapture(handle(stream.0), &mut recording))?;
            let made = call!(hipGraphInstantiateWithFlags(&mut graph, recording, 0));
            first_failure(made, call!(hipGraphDestroy(recording)))
        });
        CAPTURES.lock().retain(|&captured| captured != stream);
        made.map(|()| RawGraph(graph.expose_provenance()))
    }

    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        let _one_at_a_time = self.graph_launches.lock();
        epoch::note_launch(graph, self.context.device, stream);
        // SAFETY: The caller passes live handles.
        self.context.enter(|| unsafe { call!(hipGraphLaunch(handle(graph.0), handle(stream.0))) })
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) -> Result<()> {
        // SAFETY: The caller passes a live graph, and a stream outlives its epoch.
        self.context.dispose(|| unsafe {
            // Before ROCm 6.2, the graph would be freed under its queued launches.
            let drained = epoch::forget_graph(graph, |stream| drain(stream));
            first_failure(drained, call!(hipGraphExecDestroy(handle(graph.0))))
        })
    }
}
