//! The emulated device.

use std::sync::Arc;
use std::time::Duration;

use gpu_core::{
    Binary, Capability, DeviceInfo, DevicePtr, Driver, Error, Geometry, MemoryInfo, MemoryKind,
    RawEvent, RawGraph, RawKernel, RawStream, Result,
};
use parking_lot::Mutex;

use crate::Config;
use crate::command::Command;
use crate::event::Event;
use crate::execute::Launch;
use crate::handles::Handles;
use crate::heap::Heap;
use crate::kernel::Kernel;
use crate::stream::{Graph, Stream};

/// When this many destroyed streams still have work, it runs without being waited for.
const MAX_DESTROYED_STREAMS: usize = 64;

/// An emulated device. Each has its own memory, streams and kernels; all share the host's cores.
pub struct EmuDriver {
    info: DeviceInfo,
    seed: Option<u64>,
    heap: Heap,
    default_stream: Arc<Stream>,
    streams: Handles<Arc<Stream>>,
    destroyed_streams: Mutex<Vec<Arc<Stream>>>,
    events: Handles<Arc<Event>>,
    kernels: Handles<Arc<Kernel>>,
    graphs: Handles<Graph>,
}

impl EmuDriver {
    /// Makes the device that `config` describes.
    pub fn new(config: Config) -> Result<Self> {
        let info = config.device_info();
        Ok(Self {
            heap: Heap::new(info.total_memory),
            info,
            seed: config.seed,
            default_stream: Stream::new(config.seed),
            streams: Handles::new("stream"),
            destroyed_streams: Mutex::default(),
            events: Handles::new("event"),
            kernels: Handles::new("kernel"),
            graphs: Handles::new("graph"),
        })
    }

    fn stream(&self, RawStream(handle): RawStream) -> Result<Arc<Stream>> {
        if handle == 0 { Ok(Arc::clone(&self.default_stream)) } else { self.streams.get(handle) }
    }

    fn all_streams(&self) -> Vec<Arc<Stream>> {
        let mut streams = self.streams.all();
        streams.push(Arc::clone(&self.default_stream));
        streams.extend_from_slice(&self.destroyed_streams.lock());
        streams
    }
}

impl Drop for EmuDriver {
    fn drop(&mut self) {
        self.all_streams().iter().for_each(|stream| stream.abandon());
    }
}

// SAFETY: each method does what the trait says, and a stream runs its tasks singly and in order.
unsafe impl Driver for EmuDriver {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        Ok(self.heap.info())
    }

    unsafe fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<DevicePtr> {
        let (target, capability) = (&self.info.target, Capability::ManagedMemory);
        if kind == MemoryKind::Managed && !target.capabilities.has(capability) {
            let what = "a managed allocation";
            return Err(Error::unsupported(what, capability, target.arch.clone()));
        }
        self.heap.allocate(kind, bytes)
    }

    unsafe fn free(&self, kind: MemoryKind, memory: DevicePtr) -> Result<()> {
        // Real runtimes wait for the whole device here.
        self.all_streams().iter().for_each(|stream| stream.end().reach());
        self.heap.free(kind, memory)
    }

    unsafe fn upload(&self, stream: RawStream, target: DevicePtr, source: &[u8]) -> Result<()> {
        let target = self.heap.region(target, source.len() as u64)?;
        self.stream(stream)?.submit(Command::Upload { target, bytes: source.to_vec() })
    }

    unsafe fn download(
        &self,
        stream: RawStream,
        target: &mut [u8],
        source: DevicePtr,
    ) -> Result<()> {
        let source = self.heap.region(source, target.len() as u64)?;
        self.stream(stream)?.synchronize("download")?;
        // SAFETY: the region keeps its memory, and has the length of `target`.
        unsafe { source.start().copy_to(target.as_mut_ptr(), source.len) };
        Ok(())
    }

    unsafe fn copy(
        &self,
        stream: RawStream,
        target: DevicePtr,
        source: DevicePtr,
        bytes: u64,
    ) -> Result<()> {
        let overlaps = target.0.abs_diff(source.0) < bytes;
        let (target, source) = (self.heap.region(target, bytes)?, self.heap.region(source, bytes)?);
        if overlaps {
            return Err(Error::Invalid("cannot copy between ranges that overlap".into()));
        }
        self.stream(stream)?.submit(Command::Copy { target, source })
    }

    unsafe fn fill(
        &self,
        stream: RawStream,
        target: DevicePtr,
        value: u8,
        bytes: u64,
    ) -> Result<()> {
        self.stream(stream)?
            .submit(Command::Fill { target: self.heap.region(target, bytes)?, value })
    }

    fn create_stream(&self) -> Result<RawStream> {
        Ok(RawStream(self.streams.insert(Stream::new(self.seed))))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        let mut destroyed = self.destroyed_streams.lock();
        destroyed.push(self.streams.remove(stream.0)?);
        if destroyed.len() >= MAX_DESTROYED_STREAMS {
            destroyed.iter().for_each(|stream| stream.end().reach());
        }
        destroyed.retain(|stream| !stream.end().is_reached());
        Ok(())
    }

    unsafe fn synchronize_stream(&self, stream: RawStream) -> Result<()> {
        self.stream(stream)?.synchronize("synchronize")
    }

    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        self.stream(stream)?.wait_for(self.events.get(event.0)?.mark())
    }

    fn create_event(&self, timed: bool) -> Result<RawEvent> {
        Ok(RawEvent(self.events.insert(Arc::new(Event::new(timed)))))
    }

    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()> {
        self.events.remove(event.0).map(drop)
    }

    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        self.events.get(event.0)?.record(&self.stream(stream)?)
    }

    unsafe fn query_event(&self, event: RawEvent) -> Result<bool> {
        Ok(self.events.get(event.0)?.query())
    }

    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()> {
        self.events.get(event.0)?.mark().map_or(Ok(()), |mark| mark.synchronize())
    }

    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration> {
        let start = self.events.get(start.0)?.time()?;
        Ok(self.events.get(end.0)?.time()?.saturating_duration_since(start))
    }

    unsafe fn load(&self, binary: &Binary) -> Result<RawKernel> {
        // SAFETY: the caller passes what this backend's compiler made.
        let kernel = unsafe { Kernel::load(binary, &self.info.target) }?;
        Ok(RawKernel(self.kernels.insert(Arc::new(kernel))))
    }

    unsafe fn launch(
        &self,
        stream: RawStream,
        kernel: RawKernel,
        geometry: Geometry,
        params: &[u8],
    ) -> Result<()> {
        let kernel = self.kernels.get(kernel.0)?;
        kernel.check_launch(geometry, params, &self.info.target)?;
        // SAFETY: `params` has the kernel's size, and the caller vouches for what it points to.
        let launch = Arc::new(unsafe { Launch::new(kernel, geometry.blocks, params) });
        let operands = self.heap.pointed_into(params);
        self.stream(stream)?.submit(Command::Launch { launch, operands })
    }

    unsafe fn begin_capture(&self, stream: RawStream) -> Result<()> {
        if stream.0 == 0 {
            return Err(Error::Invalid("cannot capture the default stream; create one".into()));
        }
        self.stream(stream)?.begin_capture()
    }

    unsafe fn end_capture(&self, stream: RawStream) -> Result<RawGraph> {
        Ok(RawGraph(self.graphs.insert(self.stream(stream)?.end_capture()?)))
    }

    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        self.stream(stream)?.submit_graph(&self.graphs.get(graph.0)?)
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) -> Result<()> {
        self.graphs.remove(graph.0).map(drop)
    }
}
