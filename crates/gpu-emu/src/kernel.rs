//! A compiled kernel, loaded into the process.

use std::error::Error as _;
use std::io::Write;

use gpu_core::{Binary, Error, Geometry, Result, Target};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use tempfile::TempPath;

use crate::abi::{Entry, Export, Shape};
use crate::compiler::no_scratch;
use crate::execute::SCHEDULER;
use crate::handles::unique_number;
use crate::sanitizer::Sanitizer;

/// The most that every CUDA and HIP runtime takes.
const MAX_PARAMS_BYTES: u32 = 4096;

pub(crate) struct Kernel {
    pub(crate) shape: Shape,
    pub(crate) entry: Entry,
    _code: Library,
    /// A sanitizer reads the names in its reports from here.
    _file: Option<TempPath>,
}

impl Kernel {
    /// # Safety
    ///
    /// An image that has the emulator's mark must be what `HostCompiler` made.
    pub(crate) unsafe fn load(binary: &Binary, target: &Target) -> Result<Self> {
        let shape = check_shape(binary, target)
            .map_err(|cause| Error::Invalid(format!("cannot load the kernel: {cause}")))?;

        // The loader takes a path or an inode that it has open for the same library. The number
        // keeps a path from coming twice, and the mapping holds on to the deleted file's inode.
        let prefix = format!("warpwave-{}-", unique_number());
        let mut file = tempfile::Builder::new().prefix(&prefix).tempfile().map_err(no_scratch)?;
        file.write_all(&binary.image).map_err(no_scratch)?;
        // SAFETY: the caller vouches for the image's initializers.
        let code = unsafe { Library::open(Some(file.path()), RTLD_NOW | RTLD_LOCAL) };
        let code = code.map_err(not_loaded)?;

        // SAFETY: the symbol is the `Export` of `scheduler.cuh`, in the version that the mark
        // stands for. No other thread has this copy of the library yet.
        let entry = unsafe {
            let export = &**code.get::<*const Export>(binary.entry.as_str()).map_err(not_loaded)?;
            export.scheduler.write(&SCHEDULER);
            export.run
        };
        let kept = Sanitizer::get().map(|_| file.into_temp_path());
        Ok(Self { shape, entry, _code: code, _file: kept })
    }

    /// Refuses what a real runtime would, and sizes that the kernel was not compiled for.
    pub(crate) fn check_launch(
        &self,
        Geometry { blocks, threads, .. }: Geometry,
        params: &[u8],
        target: &Target,
    ) -> Result<()> {
        let Shape { block_threads, params_bytes, .. } = self.shape;
        let cause = if !(1..=target.max_blocks).contains(&blocks) {
            format!("a launch has from 1 to {} blocks", target.max_blocks)
        } else if threads != block_threads {
            format!("the kernel was compiled for {block_threads} threads a block")
        } else if u64::from(blocks) * u64::from(threads) > target.max_launch_threads {
            format!("a launch has at most {} threads", target.max_launch_threads)
        } else if params.len() != params_bytes as usize {
            format!("the kernel takes {params_bytes} bytes of parameters, not {}", params.len())
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("cannot launch {blocks} blocks of {threads} threads: {cause}")))
    }
}

fn check_shape(binary: &Binary, target: &Target) -> Result<Shape, String> {
    let shape = Shape::find(&binary.image).ok_or("this emulator's compiler did not make it")?;
    let Shape { wave_size, block_threads, params_bytes, shared_bytes, .. } = shape;
    let Target { max_block_threads, max_shared_bytes, .. } = *target;
    Err(if wave_size != target.wave_size {
        format!("it is for waves of {wave_size}, but the device's have {}", target.wave_size)
    } else if !(1..=max_block_threads).contains(&block_threads)
        || !block_threads.is_multiple_of(wave_size)
    {
        format!("its {block_threads} threads are not whole waves, up to {max_block_threads}")
    } else if shared_bytes > max_shared_bytes {
        format!("it needs {shared_bytes} bytes of shared memory; a block has {max_shared_bytes}")
    } else if shared_bytes != binary.shared_bytes {
        format!("it needs {shared_bytes} bytes of shared memory, not {}", binary.shared_bytes)
    } else if params_bytes > MAX_PARAMS_BYTES {
        format!("its parameters have {params_bytes} bytes; the most is {MAX_PARAMS_BYTES}")
    } else {
        return Ok(shape);
    })
}

fn not_loaded(error: libloading::Error) -> Error {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    Error::Invalid(format!(
        "cannot load the kernel: {cause}; if the temporary folder is mounted noexec, set TMPDIR \
         to one that is not"
    ))
}
