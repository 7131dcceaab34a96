//! The libraries that `peers/build` makes from CUB.

use std::ffi::{CStr, c_char, c_int};
use std::marker::PhantomData;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use warpwave::{Buffer, Device};

const MAX_OPERANDS: usize = 4;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Operand {
    data: u64,
    len: c_int,
}

/// The `Call` of `peers/cub.cu`.
#[repr(C)]
struct Call {
    scratch: u64,
    scratch_bytes: usize,
    stream: usize,
    inputs: [Operand; MAX_OPERANDS],
    outputs: [Operand; MAX_OPERANDS],
}

type Entry = unsafe extern "C" fn(*mut Call) -> c_int;

/// One version of CUB. It stays loaded, as its CUDA runtime has handlers that run at exit.
pub struct Peer {
    library: &'static Library,
    name: String,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    // The runtime's current device belongs to the thread that chose it.
    thread: PhantomData<*const ()>,
}

impl Peer {
    /// Loads each library in `folder`, to run on `device`. Only a CUDA device has peers.
    ///
    /// # Safety
    ///
    /// The libraries must be built from this crate's `peers/cub.cu`.
    pub unsafe fn load_all(folder: &Path, device: &Device) -> Result<Vec<Self>> {
        let Some(ordinal) = device.info().id.strip_prefix("cuda:") else { return Ok(Vec::new()) };
        let entries = folder.read_dir().with_context(|| format!("cannot read {folder:?}"))?;
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "so"));
        paths.sort();
        let load = |path| {
            // SAFETY: the caller vouches for the library.
            unsafe { Self::load(path, ordinal.parse()?) }.with_context(|| format!("in {path:?}"))
        };
        paths.iter().map(AsRef::as_ref).map(load).collect()
    }

    unsafe fn load(path: &Path, ordinal: c_int) -> Result<Self> {
        // SAFETY: these are the signatures in `peers/cub.cu`.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            let version = library.get::<unsafe extern "C" fn() -> c_int>("peer_version")?();
            let peer = Self {
                library,
                name: format!(
                    "CUB {}.{}.{}",
                    version / 100_000,
                    version / 100 % 1000,
                    version % 100
                ),
                describe: *library.get("peer_describe")?,
                thread: PhantomData,
            };
            let use_device =
                library.get::<unsafe extern "C" fn(c_int) -> c_int>("peer_use_device")?;
            peer.check(use_device(ordinal))?;
            Ok(peer)
        }
    }

    /// The name and version, such as `CUB 3.0.1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether this version has the entry `name`.
    pub fn has(&self, name: &str) -> bool {
        // SAFETY: all entries have this signature.
        unsafe { self.library.get::<Entry>(format!("peer_{name}")) }.is_ok()
    }

    /// Readies the entry `name` to run on the operands' stream, and allocates its scratch memory.
    ///
    /// # Safety
    ///
    /// The operands must have one stream, and the types and lengths that the entry takes.
    pub unsafe fn prepare<'a>(
        &'a self,
        name: &str,
        inputs: &'a [Buffer],
        outputs: &'a mut [Buffer],
    ) -> Result<PeerCall<'a>> {
        let stream = inputs.first().context("a peer needs an input")?.stream();
        // SAFETY: all entries have this signature.
        let entry = *unsafe { self.library.get::<Entry>(format!("peer_{name}")) }?;
        let mut call = Call {
            scratch: 0,
            scratch_bytes: 0,
            stream: stream.raw().0,
            inputs: operands(inputs)?,
            outputs: operands(outputs)?,
        };
        // SAFETY: without scratch memory, the entry only writes the size that it needs.
        self.check(unsafe { entry(&mut call) })?;
        let scratch = stream.alloc(call.scratch_bytes.max(1))?;
        call.scratch = scratch.as_slice().address().0;
        Ok(PeerCall { peer: self, entry, call, _scratch: scratch })
    }

    fn check(&self, status: c_int) -> Result<()> {
        // SAFETY: the runtime has a static text for every status.
        let describe = || unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        ensure!(status == 0, "{} failed with code {status}: {}", self.name, describe());
        Ok(())
    }
}

/// A peer's algorithm with its operands, which it borrows.
pub struct PeerCall<'a> {
    peer: &'a Peer,
    entry: Entry,
    call: Call,
    _scratch: Buffer<u8>,
}

impl PeerCall<'_> {
    /// Queues one run.
    pub fn queue(&mut self) -> Result<()> {
        // SAFETY: `prepare`'s caller vouched for the operands, and they are still borrowed.
        self.peer.check(unsafe { (self.entry)(&mut self.call) })
    }
}

fn operands(buffers: &[Buffer]) -> Result<[Operand; MAX_OPERANDS]> {
    ensure!(buffers.len() <= MAX_OPERANDS, "a peer takes at most {MAX_OPERANDS} of each operand");
    let mut operands = [Operand::default(); MAX_OPERANDS];
    for (operand, buffer) in operands.iter_mut().zip(buffers) {
        let len = buffer.capacity().try_into().context("a peer takes fewer than 2^31 items")?;
        *operand = Operand { data: buffer.as_slice().address().0, len };
    }
    Ok(operands)
}
