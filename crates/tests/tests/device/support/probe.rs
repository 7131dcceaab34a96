//! An emulated device that notes its driver calls and compilations, and can fail any of them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use gpu_emu::{EmuDriver, HostCompiler};
use warpwave::backend::*;
use warpwave::*;

/// The calls that make something, each with the call that gives it up.
const HANDLES: [(&str, &str); 4] = [
    ("allocate", "free"),
    ("create_stream", "destroy_stream"),
    ("create_event", "destroy_event"),
    ("end_capture", "destroy_graph"),
];

static COMPILER: LazyLock<HostCompiler> = LazyLock::new(|| HostCompiler::find().unwrap());

#[derive(Default)]
struct Log {
    calls: Vec<&'static str>,
    /// How many of each of `HANDLES` there are.
    held: [isize; HANDLES.len()],
    /// For each call to fail, how many such calls to let pass first.
    failures: HashMap<&'static str, usize>,
    /// The thread whose next compilation fails.
    doomed: Option<ThreadId>,
}

impl Log {
    /// Counts `call` towards its planned failure, and tells whether it is the one.
    fn is_due(&mut self, call: &str) -> bool {
        let Some(after) = self.failures.get_mut(call) else { return false };
        if *after > 0 {
            *after -= 1;
            return false;
        }
        // The allocator tries again, so memory must stay short.
        if call != "allocate" {
            self.failures.remove(call);
        }
        true
    }
}

pub(crate) struct Probe {
    driver: EmuDriver,
    identity: String,
    log: Mutex<Log>,
}

impl Probe {
    pub(crate) fn open(profile: &str) -> (Device, Arc<Self>) {
        Self::open_with(profile, "", DeviceConfig::from_env().unwrap())
    }

    /// `version` is appended to the compiler's identity.
    pub(crate) fn open_with(
        profile: &str,
        version: &str,
        config: DeviceConfig,
    ) -> (Device, Arc<Self>) {
        let probe = Arc::new(Self {
            driver: EmuDriver::new(profile.parse().unwrap()).unwrap(),
            identity: format!("{}{version}", COMPILER.identity()),
            log: Mutex::default(),
        });
        // SAFETY: both halves forward to the emulator.
        (unsafe { Device::new(probe.clone(), probe.clone(), config) }, probe)
    }

    /// The calls that were let through since this was last asked.
    pub(crate) fn take_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.log.lock().unwrap().calls)
    }

    /// Lets `after` calls of this name pass, and fails the next. A `compile` fails also if the
    /// kernel is cached, and an `allocate` goes on failing until [`recover`](Self::recover).
    pub(crate) fn fail(&self, call: &'static str, after: usize) {
        self.log.lock().unwrap().failures.insert(call, after);
    }

    pub(crate) fn recover(&self) {
        self.log.lock().unwrap().failures.clear();
    }

    /// The calls whose memory, streams, events or graphs have not all been given up.
    pub(crate) fn leaks(&self) -> Vec<(&'static str, isize)> {
        let held = HANDLES.map(|(make, _)| make).into_iter().zip(self.log.lock().unwrap().held);
        held.filter(|&(_, count)| count != 0).collect()
    }

    fn note(&self, call: &'static str) -> Result<()> {
        let mut log = self.log.lock().unwrap();
        if log.is_due(call) {
            return Err(match call {
                "allocate" => Error::out_of_memory(MemoryKind::Device, 0, "planted"),
                _ => Error::driver(call, 1, "planted"),
            });
        }
        log.calls.push(call);
        for (held, (make, give_up)) in log.held.iter_mut().zip(HANDLES) {
            *held += isize::from(call == make) - isize::from(call == give_up);
        }
        Ok(())
    }
}

impl Compiler for Probe {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn prelude(&self) -> SourceFile {
        COMPILER.prelude()
    }

    /// These key the kernel cache, so other options make a lookup miss.
    fn options(&self, target: &Target) -> Vec<String> {
        let mut log = self.log.lock().unwrap();
        if log.is_due("compile") {
            log.doomed = Some(thread::current().id());
            return vec!["planted".into()];
        }
        COMPILER.options(target)
    }

    fn compile(&self, program: &Program, target: &Target) -> Result<Binary> {
        let mut log = self.log.lock().unwrap();
        if log.doomed.take_if(|doomed| *doomed == thread::current().id()).is_some() {
            return Err(Error::compile(&program.name, "planted"));
        }
        log.calls.push("compile");
        drop(log);
        COMPILER.compile(program, target)
    }
}

macro_rules! forward {
    (safe $($name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($arg: $type),*) -> Result<$result> {
            self.note(stringify!($name))?;
            self.driver.$name($($arg),*)
        }
    )*};
    ($($name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        unsafe fn $name(&self, $($arg: $type),*) -> Result<$result> {
            self.note(stringify!($name))?;
            // SAFETY: passed on to the caller.
            unsafe { self.driver.$name($($arg),*) }
        }
    )*};
}

// SAFETY: every call is the emulator's, or fails without doing anything.
unsafe impl Driver for Probe {
    fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    forward! { safe
        memory_info() -> MemoryInfo;
        create_stream() -> RawStream;
        create_event(timed: bool) -> RawEvent;
    }

    forward! {
        allocate(kind: MemoryKind, bytes: u64) -> DevicePtr;
        free(kind: MemoryKind, memory: DevicePtr) -> ();
        upload(stream: RawStream, target: DevicePtr, source: &[u8]) -> ();
        download(stream: RawStream, target: &mut [u8], source: DevicePtr) -> ();
        copy(stream: RawStream, target: DevicePtr, source: DevicePtr, bytes: u64) -> ();
        fill(stream: RawStream, target: DevicePtr, value: u8, bytes: u64) -> ();
        destroy_stream(stream: RawStream) -> ();
        forget_stream(stream: RawStream) -> ();
        synchronize_stream(stream: RawStream) -> ();
        wait_event(stream: RawStream, event: RawEvent) -> ();
        destroy_event(event: RawEvent) -> ();
        record_event(event: RawEvent, stream: RawStream) -> ();
        query_event(event: RawEvent) -> bool;
        synchronize_event(event: RawEvent) -> ();
        elapsed(start: RawEvent, end: RawEvent) -> Duration;
        load(binary: &Binary) -> RawKernel;
        launch(stream: RawStream, kernel: RawKernel, geometry: Geometry, params: &[u8]) -> ();
        begin_capture(stream: RawStream) -> ();
        end_capture(stream: RawStream) -> RawGraph;
        launch_graph(stream: RawStream, graph: RawGraph) -> ();
        destroy_graph(graph: RawGraph) -> ();
    }
}
