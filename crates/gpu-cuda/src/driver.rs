//! The [`Driver`] of an NVIDIA device.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{CUdevice, CUevent_flags, CUstream_flags, CUstreamCaptureMode};
use gpu_core::{
    Binary, BoxShape, DeviceInfo, DevicePtr, Driver, EncodedBoxes, Error, Geometry, MemoryInfo,
    MemoryKind, RawEvent, RawGraph, RawKernel, RawStream, Result,
};
use parking_lot::Mutex;

use crate::context::Context;
use crate::kernel::Kernel;
use crate::library::DriverLibrary;
use crate::status::{Status, call};
use crate::{boxes, device, memory};

/// The streams that any driver is capturing. Waiting for their whole device would ruin the graphs.
static CAPTURES: Mutex<Vec<(CUdevice, RawStream)>> = Mutex::new(Vec::new());

/// One NVIDIA device, in its primary context.
///
/// Dropping it waits for the device, which CUDA forbids while another library captures a graph
/// there.
#[derive(Debug)]
pub struct CudaDriver {
    info: DeviceInfo,
    library: &'static DriverLibrary,
    context: Context,
    /// A [`RawKernel`] is the address of one of these, so a launch takes no lock.
    kernels: Mutex<Vec<Arc<Kernel>>>,
    /// Unlike CUDA's other objects, a graph must not be used by two threads at once.
    graph_launches: Mutex<()>,
}

impl CudaDriver {
    /// Opens the device `cuda:ordinal`.
    ///
    /// Beside the errors of [`device_count`](crate::device_count), a device that is absent, older
    /// than `sm_70` or unable to take another process is an [`Error::NoDevice`].
    pub fn open(ordinal: u32) -> Result<Self> {
        let library = DriverLibrary::get()?;
        let (device, info) = device::find(ordinal)?;
        let context = Context::retain(device).map_err(|error| {
            Error::no_device(
                info.id.clone(),
                format!("{error}; `nvidia-smi` shows whether other processes hold it"),
            )
        })?;
        Ok(Self {
            info,
            library,
            context,
            kernels: Mutex::default(),
            graph_launches: Mutex::new(()),
        })
    }
}

impl Drop for CudaDriver {
    fn drop(&mut self) {
        let captures = CAPTURES.lock();
        if captures.iter().any(|&(device, _)| device == self.context.device) {
            // The capturing driver keeps the context alive, and the kernels will go with it.
            return;
        }
        // SAFETY: The kernels are unloaded only after all queued work has run.
        let _nobody_to_tell = self.context.dispose(|| unsafe {
            call!(cuCtxSynchronize())?;
            self.kernels.lock().iter().try_for_each(|kernel| kernel.unload())
        });
    }
}

/// The CUDA handle that a raw one stands for.
fn handle<T>(raw: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(raw)
}

/// The raw form of the handle that `create` writes.
fn created<T>(create: impl FnOnce(&mut *mut T) -> Result<()>) -> Result<usize> {
    let mut handle = ptr::null_mut();
    create(&mut handle).map(|()| handle.expose_provenance())
}

// SAFETY: Each method is the CUDA call with that meaning, made with the context current.
unsafe impl Driver for CudaDriver {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        // SAFETY: The context is current.
        self.context.enter_relaxed(|| unsafe { memory::info() })
    }

    unsafe fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<DevicePtr> {
        // SAFETY: The context is current.
        self.context.enter_relaxed(|| unsafe { memory::allocate(kind, bytes) })
    }

    unsafe fn free(&self, kind: MemoryKind, memory: DevicePtr) -> Result<()> {
        // SAFETY: The caller passes an allocation of `kind` that no work uses.
        self.context.dispose(|| unsafe { memory::free(kind, memory) })
    }

    unsafe fn upload(&self, stream: RawStream, target: DevicePtr, source: &[u8]) -> Result<()> {
        // SAFETY: The caller passes a live stream and range.
        self.context.enter_relaxed(|| unsafe { memory::upload(handle(stream.0), target, source) })
    }

    unsafe fn download(
        &self,
        stream: RawStream,
        target: &mut [u8],
        source: DevicePtr,
    ) -> Result<()> {
        // SAFETY: The caller passes a live stream and range.
        self.context.enter_relaxed(|| unsafe { memory::download(handle(stream.0), target, source) })
    }

    unsafe fn copy(
        &self,
        stream: RawStream,
        target: DevicePtr,
        source: DevicePtr,
        bytes: u64,
    ) -> Result<()> {
        // SAFETY: The caller passes a live stream and live ranges.
        self.context.enter(|| unsafe {
            call!(cuMemcpyAsync(target.0, source.0, memory::size(bytes), handle(stream.0)))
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
            call!(cuMemsetD8Async(target.0, value, memory::size(bytes), handle(stream.0)))
        })
    }

    fn create_stream(&self) -> Result<RawStream> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        self.context.enter_relaxed(|| {
            // SAFETY: It writes one handle.
            created(|stream| unsafe { call!(cuStreamCreate(stream, flags)) }).map(RawStream)
        })
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        // SAFETY: The caller passes a live stream.
        self.context.dispose(|| unsafe { call!(cuStreamDestroy_v2(handle(stream.0))) })
    }

    unsafe fn synchronize_stream(&self, stream: RawStream) -> Result<()> {
        // SAFETY: The caller passes a live stream.
        self.context.enter_relaxed(|| unsafe { call!(cuStreamSynchronize(handle(stream.0))) })
    }

    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        self.context
            // SAFETY: The caller passes live handles.
            .enter(|| unsafe { call!(cuStreamWaitEvent(handle(stream.0), handle(event.0), 0)) })
    }

    fn create_event(&self, timed: bool) -> Result<RawEvent> {
        use CUevent_flags::{CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};
        let flags = if timed { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING } as u32;
        self.context.enter_relaxed(|| {
            // SAFETY: It writes one handle.
            created(|event| unsafe { call!(cuEventCreate(event, flags)) }).map(RawEvent)
        })
    }

    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()> {
        // SAFETY: The caller passes a live event.
        self.context.dispose(|| unsafe { call!(cuEventDestroy_v2(handle(event.0))) })
    }

    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        // SAFETY: The caller passes live handles.
        self.context.enter(|| unsafe { call!(cuEventRecord(handle(event.0), handle(stream.0))) })
    }

    unsafe fn query_event(&self, event: RawEvent) -> Result<bool> {
        self.context.enter_relaxed(|| {
            // SAFETY: The caller passes a live event.
            match Status::from(unsafe { crate::library::cuEventQuery(handle(event.0)) }) {
                Status::NOT_READY => Ok(false),
                status => status.check("cuEventQuery").map(|()| true),
            }
        })
    }

    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()> {
        // SAFETY: The caller passes a live event.
        self.context.enter_relaxed(|| unsafe { call!(cuEventSynchronize(handle(event.0))) })
    }

    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let mut millis = 0.0;
        // SAFETY: The caller passes live events, and the call writes one float.
        self.context.enter_relaxed(|| unsafe {
            Status((self.library.elapsed_time)(&mut millis, handle(start.0), handle(end.0)))
                .check("cuEventElapsedTime")
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(millis) / 1e3).unwrap_or(Duration::ZERO))
    }

    unsafe fn load(&self, binary: &Binary) -> Result<RawKernel> {
        // SAFETY: The caller passes machine code for this device.
        let kernel = Arc::new(
            self.context.enter_relaxed(|| unsafe { Kernel::load(binary, self.library.version) })?,
        );
        let address = Arc::as_ptr(&kernel).expose_provenance();
        self.kernels.lock().push(kernel);
        Ok(RawKernel(address))
    }

    unsafe fn launch(
        &self,
        stream: RawStream,
        kernel: RawKernel,
        geometry: Geometry,
        params: &[u8],
    ) -> Result<()> {
        // SAFETY: `load` made the address, and `self.kernels` keeps it alive.
        let kernel = unsafe { &*handle::<Kernel>(kernel.0) };
        // SAFETY: The caller passes a live stream and the kernel's parameters.
        self.context.enter(|| unsafe { kernel.launch(handle(stream.0), geometry, params) })
    }

    unsafe fn encode_boxes(&self, first: DevicePtr, shape: &BoxShape) -> Result<EncodedBoxes> {
        self.context.enter(|| boxes::encode(first, shape))
    }

    unsafe fn begin_capture(&self, stream: RawStream) -> Result<()> {
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let mut captures = CAPTURES.lock();
        // SAFETY: The caller passes a live stream.
        self.context.enter(|| unsafe { call!(cuStreamBeginCapture_v2(handle(stream.0), mode)) })?;
        captures.push((self.context.device, stream));
        Ok(())
    }

    unsafe fn end_capture(&self, stream: RawStream) -> Result<RawGraph> {
        // SAFETY: The caller passes a live stream. The graph does not need its recording.
        let graph = self.context.enter_relaxed(|| unsafe {
            let mut recording = ptr::null_mut();
            call!(cuStreamEndCapture(handle(stream.0), &mut recording))?;
            let graph = created(|graph| call!(cuGraphInstantiateWithFlags(graph, recording, 0)));
            call!(cuGraphDestroy(recording)).and(graph)
        });
        CAPTURES.lock().retain(|&capture| capture != (self.context.device, stream));
        graph.map(RawGraph)
    }

    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        let _one_at_a_time = self.graph_launches.lock();
        // SAFETY: The caller passes live handles.
        self.context.enter(|| unsafe { call!(cuGraphLaunch(handle(graph.0), handle(stream.0))) })
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) -> Result<()> {
        // SAFETY: The caller passes a live graph. CUDA frees it after its queued launches.
        self.context.dispose(|| unsafe { call!(cuGraphExecDestroy(handle(graph.0))) })
    }
}
