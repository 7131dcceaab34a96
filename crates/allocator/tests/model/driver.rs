//! A [`Driver`] over a [`Machine`], which logs calls, refuses misuse and can be told to fail.

use std::time::Duration;

use gpu_core::{
    Binary, Capability, DeviceInfo, DevicePtr, Driver, Error, Geometry, MemoryInfo, MemoryKind,
    RawEvent, RawGraph, RawKernel, RawStream, Result, Target,
};
use parking_lot::{Mutex, MutexGuard};

use crate::machine::{Block, Clock, Machine, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    MemoryInfo,
    Allocate,
    Free,
    CreateEvent,
    DestroyEvent,
    Record,
    Query,
    Wait,
}

impl Call {
    pub(crate) fn error(self) -> Error {
        Error::driver("model", self as i32, format!("planted in {self:?}"))
    }
}

type Hook = Box<dyn FnOnce() + Send>;

/// What a test sets up and reads back.
#[derive(Default)]
pub(crate) struct Script {
    pub(crate) calls: Vec<Call>,
    pub(crate) failing: Option<Call>,
    /// Runs once, in the middle of the next such call.
    pub(crate) during: Option<(Call, Hook)>,
    /// How many captures are under way.
    pub(crate) captures: usize,
}

pub(crate) struct Model {
    info: DeviceInfo,
    pub(crate) machine: Mutex<Machine>,
    pub(crate) script: Mutex<Script>,
}

impl Model {
    /// A device with `total` bytes, on a host that can pin as many.
    pub(crate) fn new(total: u64, managed: bool) -> Self {
        let mut target = Target::new("model", 32);
        target.capabilities = target.capabilities.with(Capability::ManagedMemory, managed);
        let info = DeviceInfo::new("model:0", "Model", target, 1, total);
        Self { info, machine: Mutex::default(), script: Mutex::default() }
    }

    fn enter(&self, call: Call) -> Result<MutexGuard<'_, Machine>> {
        let mut script = self.script.lock();
        script.calls.push(call);
        let disturbs = matches!(call, Call::Query | Call::Wait | Call::Free);
        require(!disturbs || script.captures == 0, "a query, wait or free during a capture");
        if script.failing == Some(call) {
            return Err(call.error());
        }
        let hook = script.during.take_if(|(during, _)| *during == call);
        drop(script);
        if let Some((_, hook)) = hook {
            hook();
        }
        Ok(self.machine.lock())
    }

    fn free_bytes(&self, machine: &Machine) -> u64 {
        let used = machine.held_by_others + machine.bytes(|block| block.resident);
        self.info.total_memory.saturating_sub(used)
    }
}

/// Calls that an allocator has no reason to make.
macro_rules! forbidden {
    ($($name:ident($($parameter:ty),*) -> $output:ty;)*) => {$(
        unsafe fn $name(&self, $(_: $parameter),*) -> Result<$output> {
            panic!("the allocator called `{}`", stringify!($name))
        }
    )*};
}

// SAFETY: its addresses are never dereferenced.
unsafe impl Driver for Model {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        let machine = self.enter(Call::MemoryInfo)?;
        Ok(MemoryInfo::new(self.free_bytes(&machine), self.info.total_memory))
    }

    unsafe fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<DevicePtr> {
        let mut machine = self.enter(Call::Allocate)?;
        require(bytes > 0, "a request for zero bytes");
        let (total, pinned) = (self.info.total_memory, kind == MemoryKind::Pinned);
        let promised = machine.bytes(|block| (block.kind == MemoryKind::Pinned) == pinned);
        let room = if pinned { total - promised } else { self.free_bytes(&machine) };
        if bytes > room {
            require(kind != MemoryKind::Managed, "a managed request above the free memory");
            return Err(Error::out_of_memory(kind, bytes, "it is full"));
        }
        require(promised + bytes <= total, "requests that add up past the device's memory");
        let address = DevicePtr((machine.serial() as u64) << 40);
        let resident = kind == MemoryKind::Device;
        let block = Block { kind, bytes, resident, lent: false, last_work: Clock::default() };
        machine.blocks.insert(address, block);
        Ok(address)
    }

    unsafe fn free(&self, kind: MemoryKind, memory: DevicePtr) -> Result<()> {
        let mut machine = self.enter(Call::Free)?;
        let block = machine.blocks.remove(&memory).expect("free of unallocated memory");
        require(block.kind == kind, "free as another kind of memory");
        require(!block.lent, "free of a block in use");
        require(machine.done.covers(&block.last_work), "free of a block with unfinished work");
        Ok(())
    }

    fn create_stream(&self) -> Result<RawStream> {
        panic!("the allocator called `create_stream`")
    }

    fn create_event(&self, _timed: bool) -> Result<RawEvent> {
        let mut machine = self.enter(Call::CreateEvent)?;
        let event = RawEvent(machine.serial());
        machine.events.insert(event, Clock::default());
        Ok(event)
    }

    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()> {
        let destroyed = self.enter(Call::DestroyEvent)?.events.remove(&event);
        require(destroyed.is_some(), "an event destroyed twice");
        Ok(())
    }

    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        let mut machine = self.enter(Call::Record)?;
        let queued = machine.stream(stream).queued.clone();
        *machine.events.get_mut(&event).expect("use of a destroyed event") = queued;
        Ok(())
    }

    unsafe fn query_event(&self, event: RawEvent) -> Result<bool> {
        let machine = self.enter(Call::Query)?;
        Ok(machine.done.covers(&machine.events[&event]))
    }

    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()> {
        let machine = &mut *self.enter(Call::Wait)?;
        machine.done.join(&machine.events[&event]);
        Ok(())
    }

    forbidden! {
        upload(RawStream, DevicePtr, &[u8]) -> ();
        download(RawStream, &mut [u8], DevicePtr) -> ();
        copy(RawStream, DevicePtr, DevicePtr, u64) -> ();
        fill(RawStream, DevicePtr, u8, u64) -> ();
        destroy_stream(RawStream) -> ();
        synchronize_stream(RawStream) -> ();
        wait_event(RawStream, RawEvent) -> ();
        elapsed(RawEvent, RawEvent) -> Duration;
        load(&Binary) -> RawKernel;
        launch(RawStream, RawKernel, Geometry, &[u8]) -> ();
        begin_capture(RawStream) -> ();
        end_capture(RawStream) -> RawGraph;
        launch_graph(RawStream, RawGraph) -> ();
        destroy_graph(RawGraph) -> ();
    }
}

/// The model would prove nothing if it let these pass.
mod planted_bugs {
    use super::*;

    fn allocate(model: &Model, kind: MemoryKind, bytes: u64) -> DevicePtr {
        // SAFETY: the model checks its input.
        unsafe { model.allocate(kind, bytes) }.unwrap()
    }

    fn busy_block() -> (Model, DevicePtr) {
        let model = Model::new(1000, true);
        let block = allocate(&model, MemoryKind::Device, 8);
        let stream = model.machine.lock().create_stream();
        model.machine.lock().touch(block, stream);
        (model, block)
    }

    #[test]
    #[should_panic = "reuse of a block with unfinished work"]
    fn early_reuse() {
        let (model, block) = busy_block();
        let mut machine = model.machine.lock();
        let other = machine.create_stream();
        machine.touch(block, other);
    }

    #[test]
    #[should_panic = "free of a block with unfinished work"]
    fn early_free() {
        let (model, block) = busy_block();
        // SAFETY: the model checks its input.
        unsafe { model.free(MemoryKind::Device, block) }.unwrap();
    }

    #[rstest::rstest]
    #[should_panic = "zero bytes"]
    #[case(&[0])]
    #[should_panic = "above the free memory"]
    #[case(&[1001])]
    #[should_panic = "add up past"]
    #[case(&[600, 600])]
    fn managed_requests(#[case] sizes: &[u64]) {
        let model = Model::new(1000, true);
        for &bytes in sizes {
            allocate(&model, MemoryKind::Managed, bytes);
        }
    }
}
