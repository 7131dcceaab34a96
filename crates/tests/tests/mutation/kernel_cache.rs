//! A damaged entry is never loaded: its kernel is compiled again, and the entry is mended.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use gpu_emu::{EmuDriver, HostCompiler};
use warpwave::backend::{Binary, Compiler, Program, SourceFile};
use warpwave::{Device, DeviceConfig, Result, Target, prims};

use crate::accepted_share;

/// Compiles one kernel once, and counts how often it is asked to.
struct OneKernel {
    compiler: HostCompiler,
    binary: OnceLock<Result<Binary>>,
    requests: AtomicUsize,
}

impl Compiler for OneKernel {
    fn identity(&self) -> &str {
        self.compiler.identity()
    }

    fn prelude(&self) -> SourceFile {
        self.compiler.prelude()
    }

    fn options(&self, target: &Target) -> Vec<String> {
        self.compiler.options(target)
    }

    fn compile(&self, program: &Program, target: &Target) -> Result<Binary> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        self.binary.get_or_init(|| self.compiler.compile(program, target)).clone()
    }
}

#[test]
fn of_entries() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = DeviceConfig::default();
    config.cache_dir = Some(folder.path().into());
    let compiler = HostCompiler::find().unwrap();
    let compiler = Arc::new(OneKernel { compiler, binary: OnceLock::new(), requests: 0.into() });
    let is_compiled = move || {
        let driver = Arc::new(EmuDriver::new("wave32".parse().unwrap()).unwrap());
        // SAFETY: both are the emulator's, and the device needs only one kernel.
        let device = unsafe { Device::new(driver, compiler.clone(), config.clone()) };
        let mut items = device.stream().unwrap().alloc::<u32>(3).unwrap();
        prims::sequence(&mut items, 5, 2).unwrap();
        assert_eq!(items.to_vec().unwrap(), [5, 7, 9]);
        compiler.requests.swap(0, Ordering::Relaxed) > 0
    };
    assert!(is_compiled() && !is_compiled());
    let path = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&path).unwrap();

    let share = accepted_share(200, vec![whole.clone()], move |_, entry, random| {
        // Few changes would fall on the checksum and the sizes, which come first.
        let mut entry = if random.u8(..4) == 0 { whole.clone() } else { entry.to_vec() };
        if entry == whole {
            entry[random.usize(..64)] ^= 1 << random.u8(..8);
        }
        fs::write(&path, entry).unwrap();
        let is_accepted = !is_compiled();
        assert!(fs::read(&path).unwrap() == whole, "the entry is still damaged");
        is_accepted
    });
    assert_eq!(share, 0.0);
}
