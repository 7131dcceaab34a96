//! An emulated device that notes its driver calls and compilations, and can fail one of them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpu_emu::{EmuDriver, HostCompiler};
use warpwave::backend::*;
use warpwave::*;

#[derive(Default)]
struct Log {
    calls: Vec<&'static str>,
    /// The name of the call to fail, and how many such calls to let pass first.
    failure: Option<(&'static str, usize)>,
}

pub(crate) struct Probe {
    driver: EmuDriver,
    compiler: HostCompiler,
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
        let compiler = HostCompiler::find().unwrap();
        let probe = Arc::new(Self {
            driver: EmuDriver::new(profile.parse().unwrap()).unwrap(),
            identity: format!("{}{version}", compiler.identity()),
            compiler,
            log: Mutex::default(),
        });
        // SAFETY: both halves forward to the emulator.
        (unsafe { Device::new(probe.clone(), probe.clone(), config) }, probe)
    }

    /// The calls since this was last asked.
    pub(crate) fn take_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.log.lock().unwrap().calls)
    }

    pub(crate) fn fail(&self, call: &'static str, after: usize) {
        self.log.lock().unwrap().failure = Some((call, after));
    }

    fn note(&self, call: &'static str) -> Result<()> {
        let mut log = self.log.lock().unwrap();
        log.calls.push(call);
        match &mut log.failure {
            Some((failing, 0)) if *failing == call => {
                log.failure = None;
                return Err(Error::driver(call, 1, "planted"));
            }
            Some((failing, after)) if *failing == call => *after -= 1,
            _ => {}
        }
        Ok(())
    }
}

impl Compiler for Probe {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn prelude(&self) -> SourceFile {
        self.compiler.prelude()
    }

    fn options(&self, target: &Target) -> Vec<String> {
        self.compiler.options(target)
    }

    fn compile(&self, program: &Program, target: &Target) -> Result<Binary> {
        self.note("compile")?;
        self.compiler.compile(program, target)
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
