//! Compiling, loading and launching kernels.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use gpu_core::{Error, Geometry, KernelSpec, ParamLayout, RawKernel, Result, Work};
use parking_lot::Mutex;

use crate::{Device, Packer, Params, Stream};

/// The compilers recurse deeply, and expect a main thread's stack.
const COMPILER_STACK_BYTES: usize = 8 << 20;

/// A device's loaded kernels. Each has a lock of its own, so threads compile different kernels at
/// the same time and the same kernel once.
#[derive(Default)]
pub(crate) struct KernelTable(Mutex<HashMap<KernelSpec, Vec<(ParamLayout, KernelSlot)>>>);

type KernelSlot = Arc<Mutex<Option<RawKernel>>>;

impl KernelTable {
    /// It copies `spec` only the first time.
    fn slot(&self, spec: &KernelSpec, params: ParamLayout) -> KernelSlot {
        let mut table = self.0.lock();
        let mut known = table.get(spec).into_iter().flatten();
        if let Some((_, slot)) = known.find(|(layout, _)| *layout == params) {
            return slot.clone();
        }
        let slot = KernelSlot::default();
        table.entry(spec.clone()).or_default().push((params, slot.clone()));
        slot
    }
}

/// A kernel that is ready to launch, with parameters `P`.
pub struct Kernel<P> {
    device: Device,
    raw: RawKernel,
    threads: u32,
    // Covariant, so that a `Kernel<Params<'static>>` takes parameters that borrow for less long.
    params: PhantomData<fn() -> P>,
}

impl Device {
    /// The kernel that `spec` describes. It is compiled on first use, unless the cache on disk has
    /// it, and then stays loaded.
    ///
    /// # Safety
    ///
    /// The C++ `Params` must declare the fields of `P` with the types that [`Param`](crate::Param)
    /// lists. For all parameters and work that it is launched with, the kernel must end, stay within
    /// its slices, and write to no `Slice`.
    pub unsafe fn kernel<P: Params>(&self, spec: &KernelSpec) -> Result<Kernel<P>> {
        let slot = self.0.kernels.slot(spec, P::LAYOUT);
        let mut slot = slot.lock();
        let raw = match *slot {
            Some(raw) => raw,
            None => *slot.insert(self.load(spec, P::LAYOUT)?),
        };
        Ok(Kernel { device: self.clone(), raw, threads: spec.threads(), params: PhantomData })
    }

    /// Like [`kernel`](Self::kernel) for each of `specs`. Those that are new compile side by side.
    ///
    /// # Safety
    ///
    /// As for [`kernel`](Self::kernel).
    #[doc(hidden)]
    pub unsafe fn kernels<P: Params>(&self, specs: &[KernelSpec]) -> Result<Vec<Kernel<P>>> {
        // SAFETY: passed on to the caller.
        let kernel = |spec| unsafe { self.kernel(spec) };
        thread::scope(|scope| {
            let start = |spec| {
                let is_new = self.0.kernels.slot(spec, P::LAYOUT).lock().is_none();
                let builder =
                    is_new.then(|| thread::Builder::new().stack_size(COMPILER_STACK_BYTES))?;
                builder.spawn_scoped(scope, move || kernel(spec)).ok()
            };
            let threads: Vec<_> = specs.iter().map(start).collect();
            let finish = |(spec, thread): (_, Option<thread::ScopedJoinHandle<'_, _>>)| match thread
            {
                Some(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                None => kernel(spec),
            };
            specs.iter().zip(threads).map(finish).collect()
        })
    }

    fn load(&self, spec: &KernelSpec, params: ParamLayout) -> Result<RawKernel> {
        let (compiler, target) = (&*self.0.compiler, self.target());
        let program = spec.program(params, compiler, target)?;
        log::debug!("loading {}", program.name);
        let binary = self.0.cache.get_or_build(&program, compiler, target)?;
        // SAFETY: this device's compiler made the binary for its target.
        unsafe { self.driver().load(&binary) }
    }
}

impl<P: Params> Kernel<P> {
    /// The blocks that a launch for `work` has, unless the work is empty.
    pub fn blocks(&self, work: Work) -> u32 {
        self.geometry(work).blocks
    }

    /// Queues the kernel on `stream`, to which the slices in `params` must belong. Empty work
    /// queues nothing.
    pub fn launch(&self, stream: &Stream, work: Work, params: P) -> Result<()> {
        if *stream.device() != self.device {
            return Err(Error::Invalid(format!(
                "a kernel of {} cannot run on another device's stream; make it on that device",
                self.device
            )));
        }
        Packer::pack(stream, &params, |bytes| {
            if work.tile_count() == 0 {
                return Ok(());
            }
            // SAFETY: the kernel's maker vouched for it. Its slices are this stream's, so their
            // memory is not reused before the launch has run.
            stream.submit(|raw| unsafe {
                stream.driver().launch(raw, self.raw, self.geometry(work), bytes)
            })
        })
    }

    fn geometry(&self, work: Work) -> Geometry {
        Geometry::derive(self.device.info(), self.threads, work)
    }
}

impl<P> Clone for Kernel<P> {
    fn clone(&self) -> Self {
        Self { device: self.device.clone(), ..*self }
    }
}

impl<P> fmt::Debug for Kernel<P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Kernel").field(&self.device).field(&self.raw).finish()
    }
}
