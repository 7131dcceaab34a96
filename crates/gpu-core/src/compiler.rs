//! From kernel source to machine code, with no device.

use crate::{Result, SourceFile, Target};

/// One kernel's whole source: prelude, vocabulary and headers, with no `#include` left.
///
/// The kernel's struct has the global alias `WwKernel`, and the text ends with the prelude's macro
/// `WW_DEFINE_ENTRY`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Program {
    /// The kernel's C++ name, for messages.
    pub name: String,
    /// The C++17 text.
    pub text: String,
}

/// A compiled kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binary {
    /// The machine code, in the form that the backend's driver loads.
    pub image: Vec<u8>,
    /// The symbol to launch.
    pub entry: String,
    /// The size of the kernel's `Shared` struct.
    pub shared_bytes: u32,
}

impl Binary {
    /// Describes a compiled kernel.
    pub fn new(image: Vec<u8>, entry: impl Into<String>, shared_bytes: u32) -> Self {
        Self { image, entry: entry.into(), shared_bytes }
    }
}

/// A backend's C++ compiler.
///
/// Float operations must be IEEE: no fused multiply-add unless the source asks for one, and no
/// flushing of subnormals. A kernel then gives the same numbers on every backend.
pub trait Compiler: Send + Sync {
    /// The compiler's name and version. With the options and the program it keys the kernel cache.
    fn identity(&self) -> &str;

    /// The backend's definitions of what `core/backend.cuh` declares.
    fn prelude(&self) -> SourceFile;

    /// The options that [`compile`](Self::compile) passes for `target`.
    fn options(&self, target: &Target) -> Vec<String>;

    /// Compiles `program`. A mistake in it is an [`Error::Compile`](crate::Error) with the log.
    fn compile(&self, program: &Program, target: &Target) -> Result<Binary>;
}
