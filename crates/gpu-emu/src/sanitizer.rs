//! AddressSanitizer's runtime, if the process was started with it.
//!
//! It is not told of switches between fibers, which are millions. It needs to know a stack only to
//! detect a use after return, which kernels are compiled without, and to clean up after frames that
//! never return, which the scheduler does with [`Sanitizer::allow`].

use std::ffi::c_void;
use std::sync::LazyLock;

use libloading::os::unix::Library;

type Mark = unsafe extern "C" fn(start: *const c_void, len: usize);

pub(crate) struct Sanitizer {
    poison: Mark,
    unpoison: Mark,
}

impl Sanitizer {
    pub(crate) fn get() -> Option<&'static Self> {
        static FOUND: LazyLock<Option<Sanitizer>> = LazyLock::new(|| {
            let process = Library::this();
            // SAFETY: both have this type in `asan_interface.h`, and the runtime is never unloaded.
            let find = |name: &str| unsafe { process.get::<Mark>(name) }.ok().map(|mark| *mark);
            Some(Sanitizer {
                poison: find("__asan_poison_memory_region")?,
                unpoison: find("__asan_unpoison_memory_region")?,
            })
        });
        FOUND.as_ref()
    }

    /// Makes any access to these bytes an error.
    ///
    /// # Safety
    ///
    /// The caller must own them.
    pub(crate) unsafe fn forbid(&self, start: *const u8, len: usize) {
        // SAFETY: memory that the process owns has a shadow.
        unsafe { (self.poison)(start.cast(), len) };
    }

    /// Undoes [`forbid`](Self::forbid), and the red zones that frames put around their variables.
    ///
    /// # Safety
    ///
    /// The caller must own the bytes.
    pub(crate) unsafe fn allow(&self, start: *const u8, len: usize) {
        // SAFETY: memory that the process owns has a shadow.
        unsafe { (self.unpoison)(start.cast(), len) };
    }
}
