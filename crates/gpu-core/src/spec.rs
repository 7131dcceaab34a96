//! The description of a kernel, and its way to a [`Binary`].

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::iter;

use crate::source::Expansion;
use crate::{Binary, Capability, Compiler, Error, Library, Program, Result, Target, library};

static VOCABULARY: Library = library!("core" in "src/vocabulary":
    "atomic.cuh", "backend.cuh", "matrix.cuh", "memory.cuh", "narrow.cuh", "numbers.cuh",
    "team.cuh", "threads.cuh", "types.cuh", "vocabulary.cuh",
);

/// One field of a kernel's parameter struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ParamField {
    /// Its name, the same in Rust and C++.
    pub name: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// Its alignment in bytes.
    pub align: usize,
}

/// The fields of a kernel's parameter struct, laid out as `#[repr(C)]` would.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ParamLayout(pub &'static [ParamField]);

impl ParamLayout {
    /// Each field with its offset.
    pub fn offsets(self) -> impl Iterator<Item = (ParamField, usize)> {
        self.0.iter().scan(0usize, |end, &field| {
            let offset = end.next_multiple_of(field.align);
            *end = offset + field.size;
            Some((field, offset))
        })
    }

    /// The size of the struct. An empty C++ struct has one byte.
    pub fn size(self) -> usize {
        let end = self.offsets().last().map_or(1, |(field, offset)| offset + field.size);
        end.next_multiple_of(self.0.iter().map(|field| field.align).max().unwrap_or(1))
    }
}

/// A kernel: its source, its name there and the shape of its blocks.
///
/// The name is that of a C++ struct with the members `Params`, `Shared` and `run`:
///
/// ```cpp
/// struct Double {
///   struct Params { ww::Span<float> items; };
///   struct Shared {};  // The block's shared memory. It starts out undefined.
///   static WW_DEVICE void run(const Params& params, Shared& shared);
/// };
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelSpec {
    name: String,
    source: Cow<'static, str>,
    libraries: Vec<&'static Library>,
    threads: u32,
    resident_blocks: u32,
    starts_early: bool,
}

// Every call looks its kernels up, and the name alone tells nearly all of them apart.
impl Hash for KernelSpec {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl KernelSpec {
    /// The struct `name`, with any template arguments, that `source` defines. Its blocks have
    /// `threads` threads, a multiple of the wave size.
    pub fn new(
        name: impl Into<String>,
        source: impl Into<Cow<'static, str>>,
        threads: u32,
    ) -> Self {
        let (name, source) = (name.into(), source.into());
        // With room for those that most kernels add.
        let mut libraries = Vec::with_capacity(4);
        libraries.push(&VOCABULARY);
        Self { name, source, libraries, threads, resident_blocks: 1, starts_early: false }
    }

    /// Lets the source include the files of `library`.
    #[must_use]
    pub fn library(mut self, library: &'static Library) -> Self {
        self.libraries.push(library);
        self
    }

    /// Asks the compiler to use so few registers that `blocks` fit on a multiprocessor.
    #[must_use]
    pub fn resident_blocks(self, blocks: u32) -> Self {
        Self { resident_blocks: blocks.max(1), ..self }
    }

    /// Lets its blocks start while the stream's last kernel ends, where the device can do that. Each
    /// thread must then call `ww::await_earlier_work` before it touches global memory.
    #[must_use]
    #[doc(hidden)]
    pub fn starts_early(self) -> Self {
        Self { starts_early: true, ..self }
    }

    /// The threads in a block.
    #[doc(hidden)]
    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// The kernel's whole source for one compiler and target. It asserts that the C++ `Params`
    /// struct has the size and the fields of `params`.
    #[doc(hidden)]
    pub fn program(
        &self,
        params: ParamLayout,
        compiler: &dyn Compiler,
        target: &Target,
    ) -> Result<Program> {
        let Target { wave_size, max_block_threads, .. } = *target;
        if !(1..=max_block_threads).contains(&self.threads)
            || !self.threads.is_multiple_of(wave_size)
        {
            return Err(Error::Invalid(format!(
                "kernel `{}` has {} threads a block; {} needs a multiple of {wave_size}, up to \
                 {max_block_threads}",
                self.name, self.threads, target.arch
            )));
        }
        let prelude = compiler.prelude();
        let mut expansion = Expansion::new(&self.libraries, self.defines(target));
        expansion.append(prelude.path, prelude.text);
        expansion.append("vocabulary", "#include \"core/vocabulary.cuh\"");
        expansion.append("kernel.cu", &self.source);
        expansion.append("entry", &self.entry(params));
        Ok(Program { name: self.name.clone(), text: expansion.text })
    }

    fn defines(&self, target: &Target) -> String {
        let sizes = [
            ("WAVE_SIZE".to_owned(), target.wave_size),
            ("BLOCK_THREADS".to_owned(), self.threads),
            ("RESIDENT_BLOCKS".to_owned(), self.resident_blocks),
            ("STARTS_EARLY".to_owned(), self.starts_early.into()),
        ];
        let capabilities = Capability::ALL.iter().map(|&capability| {
            let name = format!("HAS_{}", capability.name().to_uppercase());
            (name, target.capabilities.has(capability).into())
        });
        let defines = sizes.into_iter().chain(capabilities);
        defines.map(|(name, value)| format!("#define WW_{name} {value}\n")).collect()
    }

    fn entry(&self, params: ParamLayout) -> String {
        let size = params.size();
        let head = format!(
            "using WwKernel = {};\nstatic_assert(sizeof(WwKernel::Params) == {size}, \
             \"Params has {size} bytes in Rust\");\n",
            self.name
        );
        let fields = params.offsets().map(|(ParamField { name, size, .. }, offset)| {
            format!(
                "static_assert(WW_OFFSET_OF(WwKernel::Params, {name}) == {offset} && \
                 sizeof(WwKernel::Params::{name}) == {size}, \
                 \"Params::{name} has {size} bytes at offset {offset} in Rust\");\n"
            )
        });
        iter::once(head).chain(fields).chain(iter::once("WW_DEFINE_ENTRY".to_owned())).collect()
    }
}

impl Program {
    /// Compiles the program, and refuses it if it needs more than `target` has.
    #[doc(hidden)]
    pub fn build(&self, compiler: &dyn Compiler, target: &Target) -> Result<Binary> {
        let binary = compiler
            .compile(self, target)
            .map_err(|error| name_missing_capability(error, target))?;
        if binary.shared_bytes > target.max_shared_bytes {
            return Err(Error::Invalid(format!(
                "kernel `{}` needs {} bytes of shared memory, but {} has {} a block",
                self.name, binary.shared_bytes, target.arch, target.max_shared_bytes
            )));
        }
        Ok(binary)
    }
}

/// The vocabulary asserts each capability where it is used, with a message that this recognises.
fn name_missing_capability(error: Error, target: &Target) -> Error {
    let Error::Compile { kernel, log, .. } = &error else { return error };
    let missing = Capability::ALL.iter().find(|&&capability| {
        !target.capabilities.has(capability)
            && log.contains(&format!("needs the capability {capability}"))
    });
    match missing {
        Some(&capability) => {
            Error::unsupported(format!("kernel `{kernel}`"), capability, target.arch.clone())
        }
        None => error,
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn parameters_are_laid_out_as_in_c() {
        #[repr(C)]
        struct Padded {
            small: u8,
            wide: u64,
            last: u16,
        }
        let layout = ParamLayout(&[
            ParamField { name: "small", size: 1, align: 1 },
            ParamField { name: "wide", size: 8, align: 8 },
            ParamField { name: "last", size: 2, align: 2 },
        ]);
        let offsets: Vec<_> = layout.offsets().map(|(_, offset)| offset).collect();
        assert_eq!(offsets, [0, offset_of!(Padded, wide), offset_of!(Padded, last)]);
        assert_eq!(layout.size(), size_of::<Padded>());
    }
}
