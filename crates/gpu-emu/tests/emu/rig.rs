//! A device, and short ways to build and run kernels on it.

use std::fmt::Debug;
use std::sync::LazyLock;

use gpu_core::{
    Binary, DevicePtr, Driver, Error, Geometry, KernelSpec, MemoryKind, ParamField, ParamLayout,
    Program, RawKernel, RawStream, Result,
};
use gpu_emu::{EmuDriver, HostCompiler};

pub(crate) static COMPILER: LazyLock<HostCompiler> =
    LazyLock::new(|| HostCompiler::find().unwrap());

pub(crate) const DEFAULT_STREAM: RawStream = RawStream(0);

const fn word(name: &'static str) -> ParamField {
    ParamField { name, size: 8, align: 8 }
}

const PARAMS: ParamLayout = ParamLayout(&[word("out"), word("in"), word("option")]);

/// What every test kernel takes. `option` mostly switches its planted bug on.
pub(crate) fn params(out: DevicePtr, input: DevicePtr, option: impl Into<u64>) -> Vec<u8> {
    bytemuck::cast_slice(&[out.0, input.0, option.into()]).to_vec()
}

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub(crate) raw: RawKernel,
    threads: u32,
}

pub(crate) struct Rig {
    pub(crate) driver: EmuDriver,
}

impl Rig {
    pub(crate) fn new(config: &str) -> Self {
        Self { driver: EmuDriver::new(config.parse().unwrap()).unwrap() }
    }

    pub(crate) fn wave_size(&self) -> u32 {
        self.driver.info().target.wave_size
    }

    /// A kernel whose `body` sees `out`, `in`, `option`, `thread` and the `shared` members.
    pub(crate) fn program(&self, threads: u32, shared: &str, body: &str) -> Program {
        let source = format!(
            "using namespace ww;
            struct Test {{
              struct Params {{ u32* out; u32* in; u64 option; }};
              struct Shared {{ {shared} }};
              static WW_DEVICE void run(const Params& params, Shared& shared) {{
                const auto [out, in, option] = params;
                const u32 thread = thread_index();
                {body}
              }}
            }};"
        );
        let spec = KernelSpec::new("Test", source, threads);
        spec.program(PARAMS, &*COMPILER, &self.driver.info().target).unwrap()
    }

    pub(crate) fn build(&self, threads: u32, shared: &str, body: &str) -> Result<Binary> {
        self.program(threads, shared, body).build(&*COMPILER, &self.driver.info().target)
    }

    pub(crate) fn load(&self, binary: &Binary, threads: u32) -> Kernel {
        Kernel { raw: unsafe { self.driver.load(binary) }.unwrap(), threads }
    }

    pub(crate) fn kernel(&self, threads: u32, shared: &str, body: &str) -> Kernel {
        let binary = self.build(threads, shared, body).unwrap_or_else(|error| panic!("{error}"));
        self.load(&binary, threads)
    }

    pub(crate) fn fresh(&self, words: u32) -> DevicePtr {
        unsafe { self.driver.allocate(MemoryKind::Device, u64::from(words) * 4) }.unwrap()
    }

    pub(crate) fn upload(&self, words: &[u32]) -> DevicePtr {
        let memory = self.fresh(words.len().try_into().unwrap());
        unsafe { self.driver.upload(DEFAULT_STREAM, memory, bytemuck::cast_slice(words)) }.unwrap();
        self.wait().unwrap();
        memory
    }

    pub(crate) fn zeros(&self, words: u32) -> DevicePtr {
        self.upload(&vec![0; words as usize])
    }

    pub(crate) fn read_on(&self, stream: RawStream, memory: DevicePtr, words: u32) -> Vec<u32> {
        let mut read = vec![0; words as usize];
        unsafe { self.driver.download(stream, bytemuck::cast_slice_mut(&mut read), memory) }
            .unwrap();
        read
    }

    pub(crate) fn read(&self, memory: DevicePtr, words: u32) -> Vec<u32> {
        self.read_on(DEFAULT_STREAM, memory, words)
    }

    pub(crate) fn queue(&self, stream: RawStream, kernel: Kernel, blocks: u32, params: &[u8]) {
        let geometry = Geometry::new(blocks, kernel.threads);
        unsafe { self.driver.launch(stream, kernel.raw, geometry, params) }.unwrap();
    }

    pub(crate) fn wait(&self) -> Result<()> {
        unsafe { self.driver.synchronize_stream(DEFAULT_STREAM) }
    }

    pub(crate) fn run(&self, kernel: Kernel, blocks: u32, params: &[u8]) -> Result<()> {
        self.queue(DEFAULT_STREAM, kernel, blocks, params);
        self.wait()
    }
}

#[track_caller]
pub(crate) fn assert_fault(result: Result<()>, expected: &str) {
    assert!(matches!(&result, Err(Error::Fault(cause)) if cause.contains(expected)), "{result:?}");
}

#[track_caller]
pub(crate) fn assert_refused<T: Debug>(result: Result<T>, expected: &str) {
    assert!(matches!(&result, Err(Error::Invalid(why)) if why.contains(expected)), "{result:?}");
}
