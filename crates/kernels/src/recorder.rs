//! A device that runs nothing, and notes each kernel that it is asked for.

use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use gpu_core::{
    Binary, BoxShape, Compiler, DeviceInfo, DevicePtr, Driver, EncodedBoxes, Error, Geometry,
    MemoryInfo, MemoryKind, Program, RawEvent, RawGraph, RawKernel, RawStream, Result, SourceFile,
    Target,
};
use parking_lot::Mutex;
use warpwave::{Device, DeviceConfig};

const MULTIPROCESSORS: u32 = 64;
const MEMORY_BYTES: u64 = 1 << 50;
const ALIGNMENT: u64 = 256;

/// The programs that the library's calls need on `target`, in the order of their first use.
pub(crate) fn record(target: &Target, prelude: SourceFile) -> anyhow::Result<Vec<Program>> {
    let info =
        DeviceInfo::new("recorder", "recorder", target.clone(), MULTIPROCESSORS, MEMORY_BYTES);
    let recorder = Arc::new(Recorder {
        info,
        prelude,
        programs: Mutex::default(),
        next_address: AtomicU64::new(ALIGNMENT),
        pinned: Mutex::default(),
    });
    // SAFETY: no kernel is run, so none can be translated wrongly.
    let device =
        unsafe { Device::new(recorder.clone(), recorder.clone(), DeviceConfig::default()) };
    crate::calls::make_all(&device.stream()?)?;
    Ok(recorder.programs.lock().clone())
}

struct Recorder {
    info: DeviceInfo,
    prelude: SourceFile,
    programs: Mutex<Vec<Program>>,
    /// Device memory is only addresses, so calls can have any size.
    next_address: AtomicU64,
    /// The host does use pinned memory, so that is real.
    pinned: Mutex<HashMap<DevicePtr, Layout>>,
}

impl Compiler for Recorder {
    fn identity(&self) -> &str {
        "recorder"
    }

    fn prelude(&self) -> SourceFile {
        self.prelude
    }

    fn options(&self, _: &Target) -> Vec<String> {
        Vec::new()
    }

    fn compile(&self, program: &Program, _: &Target) -> Result<Binary> {
        self.programs.lock().push(program.clone());
        Ok(Binary::new(Vec::new(), "", 0))
    }
}

/// Defines methods that do nothing but succeed.
macro_rules! idle {
    ($($($unsafe:ident)? ($name:ident)($($argument:ty),*) -> $output:ty = $value:expr;)*) => {$(
        $($unsafe)? fn $name(&self, $(_: $argument),*) -> Result<$output> {
            Ok($value)
        }
    )*};
}

// SAFETY: it does no work, but refuses to give any result, so nothing can depend on that work.
unsafe impl Driver for Recorder {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    unsafe fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<DevicePtr> {
        if kind != MemoryKind::Pinned {
            let bytes = bytes.next_multiple_of(ALIGNMENT);
            return Ok(DevicePtr(self.next_address.fetch_add(bytes, Ordering::Relaxed)));
        }
        let layout = Layout::from_size_align(bytes.try_into().unwrap_or(usize::MAX), 256)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        // SAFETY: the caller passes a size above zero.
        let memory = unsafe { alloc::alloc_zeroed(layout) };
        if memory.is_null() {
            alloc::handle_alloc_error(layout);
        }
        self.pinned.lock().insert(DevicePtr(memory as u64), layout);
        Ok(DevicePtr(memory as u64))
    }

    unsafe fn free(&self, kind: MemoryKind, memory: DevicePtr) -> Result<()> {
        if kind == MemoryKind::Pinned
            && let Some(layout) = self.pinned.lock().remove(&memory)
        {
            // SAFETY: `allocate` made it with this layout.
            unsafe { alloc::dealloc(memory.0 as *mut u8, layout) };
        }
        Ok(())
    }

    unsafe fn download(&self, _: RawStream, _: &mut [u8], _: DevicePtr) -> Result<()> {
        Err(Error::Invalid("a call read a result, but no algorithm may wait for the device".into()))
    }

    idle! {
        (memory_info)() -> MemoryInfo = MemoryInfo::new(MEMORY_BYTES, MEMORY_BYTES);
        unsafe (upload)(RawStream, DevicePtr, &[u8]) -> () = ();
        unsafe (copy)(RawStream, DevicePtr, DevicePtr, u64) -> () = ();
        unsafe (fill)(RawStream, DevicePtr, u8, u64) -> () = ();
        (create_stream)() -> RawStream = RawStream(1);
        unsafe (destroy_stream)(RawStream) -> () = ();
        unsafe (synchronize_stream)(RawStream) -> () = ();
        unsafe (wait_event)(RawStream, RawEvent) -> () = ();
        (create_event)(bool) -> RawEvent = RawEvent(1);
        unsafe (destroy_event)(RawEvent) -> () = ();
        unsafe (record_event)(RawEvent, RawStream) -> () = ();
        unsafe (query_event)(RawEvent) -> bool = true;
        unsafe (synchronize_event)(RawEvent) -> () = ();
        unsafe (elapsed)(RawEvent, RawEvent) -> Duration = Duration::ZERO;
        unsafe (load)(&Binary) -> RawKernel = RawKernel(1);
        unsafe (launch)(RawStream, RawKernel, Geometry, &[u8]) -> () = ();
        unsafe (encode_boxes)(DevicePtr, &BoxShape) -> EncodedBoxes = [0; 16];
        unsafe (begin_capture)(RawStream) -> () = ();
        unsafe (end_capture)(RawStream) -> RawGraph = RawGraph(1);
        unsafe (launch_graph)(RawStream, RawGraph) -> () = ();
        unsafe (destroy_graph)(RawGraph) -> () = ();
    }
}
