//! The thin, unsafe interface to one device.

use std::fmt;
use std::time::Duration;

use crate::{Binary, BoxShape, Capability, EncodedBoxes, Error, Geometry, Result, Target};

/// An address that kernels can use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DevicePtr(pub u64);

/// A backend's stream: a `CUstream` or a `hipStream_t`. Zero is the device's default stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawStream(pub usize);

/// A backend's event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawEvent(pub usize);

/// A backend's loaded kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawKernel(pub usize);

/// A backend's graph, ready to launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawGraph(pub usize);

/// Where memory lives. Kernels can use every kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the device.
    Device,
    /// Migrating between host and device on demand.
    Managed,
    /// On the host, page-locked, at the same address for host and device.
    Pinned,
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Device => "device",
            Self::Managed => "managed",
            Self::Pinned => "pinned",
        })
    }
}

/// The device's memory at one moment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// What no process holds.
    pub free: u64,
    /// What the device has.
    pub total: u64,
}

impl MemoryInfo {
    /// Describes a device's memory.
    pub const fn new(free: u64, total: u64) -> Self {
        Self { free, total }
    }
}

/// What is known about a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that opens it, such as `cuda:0`.
    pub id: String,
    /// The product name.
    pub name: String,
    /// Its architecture, limits and capabilities.
    pub target: Target,
    /// The units that run blocks. It can be 1.
    pub multiprocessors: u32,
    /// Its memory in bytes.
    pub total_memory: u64,
}

impl DeviceInfo {
    /// Describes a device.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        target: Target,
        multiprocessors: u32,
        total_memory: u64,
    ) -> Self {
        Self { id: id.into(), name: name.into(), target, multiprocessors, total_memory }
    }
}

/// One device of one backend. It holds no algorithm and validates nothing.
///
/// Any thread may make any call, and no call changes the thread's current vendor context. Methods
/// that later releases add will have defaults.
///
/// # Safety
///
/// An implementation must do what each method says, and run the work of a stream in order.
///
/// For every unsafe method, the caller must pass live handles of this driver, sizes above zero, and
/// address ranges that lie in live memory until the queued work has run.
#[expect(clippy::missing_safety_doc, reason = "the trait states one contract for all methods")]
pub unsafe trait Driver: Send + Sync {
    /// Describes the device.
    fn info(&self) -> &DeviceInfo;

    /// The free and total device memory.
    fn memory_info(&self) -> Result<MemoryInfo>;

    /// Allocates memory aligned to 256 bytes, or fails with [`OutOfMemory`](crate::Error).
    /// It is allowed while any stream is being captured.
    unsafe fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<DevicePtr>;

    /// Frees memory that no queued work uses.
    unsafe fn free(&self, kind: MemoryKind, memory: DevicePtr) -> Result<()>;

    /// Queues a copy from the host. `source` has been read when the call returns.
    unsafe fn upload(&self, stream: RawStream, target: DevicePtr, source: &[u8]) -> Result<()>;

    /// Copies to the host after the stream's earlier work, and waits for the copy.
    unsafe fn download(
        &self,
        stream: RawStream,
        target: &mut [u8],
        source: DevicePtr,
    ) -> Result<()>;

    /// Queues a copy between ranges of any [`MemoryKind`] that do not overlap.
    unsafe fn copy(
        &self,
        stream: RawStream,
        target: DevicePtr,
        source: DevicePtr,
        bytes: u64,
    ) -> Result<()>;

    /// Queues setting each byte of a range to `value`.
    unsafe fn fill(
        &self,
        stream: RawStream,
        target: DevicePtr,
        value: u8,
        bytes: u64,
    ) -> Result<()>;

    /// Makes a stream that is not ordered with any other, the default stream included.
    fn create_stream(&self) -> Result<RawStream>;

    /// Gives up a stream. Its queued work still runs, and events recorded on it still complete.
    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()>;

    /// Hands back a stream of another library, which may then capture or destroy it. Events that
    /// were recorded on it must stay usable; where the vendor sees to that, this does nothing.
    unsafe fn forget_stream(&self, _stream: RawStream) -> Result<()> {
        Ok(())
    }

    /// Waits for the stream's work.
    unsafe fn synchronize_stream(&self, stream: RawStream) -> Result<()>;

    /// Makes the stream's later work wait for the event as last recorded. The host does not wait.
    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()>;

    /// Makes an event. Only a `timed` one can be passed to [`elapsed`](Self::elapsed).
    fn create_event(&self, timed: bool) -> Result<RawEvent>;

    /// Gives up an event, complete or not.
    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()>;

    /// Makes the event stand for the work queued on the stream so far.
    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()>;

    /// Whether the event's work has run.
    unsafe fn query_event(&self, event: RawEvent) -> Result<bool>;

    /// Waits for the event's work.
    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()>;

    /// The device time between two complete, timed events; zero if `end` came first.
    unsafe fn elapsed(&self, start: RawEvent, end: RawEvent) -> Result<Duration>;

    /// Loads what this backend's compiler made for this device's target. The kernel stays loaded
    /// until the driver is dropped.
    unsafe fn load(&self, binary: &Binary) -> Result<RawKernel>;

    /// Queues a kernel. `params` holds its parameter struct and is copied by the call.
    unsafe fn launch(
        &self,
        stream: RawStream,
        kernel: RawKernel,
        geometry: Geometry,
        params: &[u8],
    ) -> Result<()>;

    /// Describes the array at `first` for a kernel's parameters. Only a device with
    /// [`Capability::TeamMatrix`] can.
    #[doc(hidden)]
    unsafe fn encode_boxes(&self, _first: DevicePtr, _shape: &BoxShape) -> Result<EncodedBoxes> {
        Err(Error::unsupported(
            "copying by boxes",
            Capability::TeamMatrix,
            &self.info().target.arch,
        ))
    }

    /// Makes the stream record copies, fills and launches instead of running them. Other streams
    /// and threads are not restricted.
    unsafe fn begin_capture(&self, stream: RawStream) -> Result<()>;

    /// Ends the capture, also on failure, and returns what was recorded, which may be nothing.
    unsafe fn end_capture(&self, stream: RawStream) -> Result<RawGraph>;

    /// Queues the graph's work on a stream that is not being captured.
    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()>;

    /// Gives up a graph. Launches that are already queued still run.
    unsafe fn destroy_graph(&self, graph: RawGraph) -> Result<()>;
}
