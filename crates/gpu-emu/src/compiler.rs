//! Compiles a kernel to a shared object with the host's C++ compiler.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use gpu_core::{Binary, Compiler, Error, Program, Result, SourceFile, Target};

use crate::abi::{EXPORT_SYMBOL, Shape};
use crate::execute::MAX_FRAME_BYTES;
use crate::sanitizer::Sanitizer;

/// What every GPU dialect needs: the scheduler, and the math functions that GPU compilers build in.
macro_rules! common_text {
    () => {
        concat!(include_str!("prelude/scheduler.cuh"), include_str!("prelude/math.cuh"))
    };
}

/// The C++ that talks to the scheduler: thread position, barriers, wave exchange, yield, report.
///
/// The emulator's prelude is built on it. So can another GPU dialect be: put this before the
/// source, end with `WW_EMU_EXPORT`, and pass the text to [`HostCompiler::compile_text`].
pub const SCHEDULER_HEADER: SourceFile =
    SourceFile { path: "emu/scheduler.cuh", text: common_text!() };

const PRELUDE: SourceFile = SourceFile {
    path: "emu/prelude",
    text: concat!(common_text!(), include_str!("prelude/prelude.cuh")),
};

const USUAL_NAMES: [&str; 3] = ["c++", "g++", "clang++"];

const CODE_FLAGS: &[&str] = &[
    "-std=c++17",
    "-O1",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    // GCC 12 can rebase a loop's addresses on null, and then drop the loop's stores.
    "-fno-delete-null-pointer-checks",
    "-fno-math-errno",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fvisibility=hidden",
    "-fPIC",
    "-nostdinc",
    "-pipe",
    "-Werror=return-type",
];

/// Reading the C++ library would take longer than compiling most kernels.
const LINK_FLAGS: &[&str] = if cfg!(target_os = "linux") {
    &["-shared", "-nostdlib", "-lm", "-lc", "-lgcc"]
} else {
    &["-shared"]
};

/// Makes a function that is never defined an error of the compiler's, not of the loader's.
const DEFINITIONS_FLAG: &[&str] = if cfg!(target_os = "linux") { &["-Wl,-z,defs"] } else { &[] };

const SANITIZER_FLAGS: &[&str] = &[
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-g1",
    // Optimising the checks would take longer than running them.
    "-Og",
];
const GCC_SANITIZER_FLAGS: &[&str] =
    &["-fsanitize=bounds-strict", "--param=asan-use-after-return=0", "-lubsan"];
const CLANG_SANITIZER_FLAGS: &[&str] = &["-fsanitize-address-use-after-return=never"];

/// The host's C++ compiler: GCC 11, Clang 9 or later.
#[derive(Clone, Debug)]
pub struct HostCompiler {
    program: OsString,
    identity: String,
    leading_args: Vec<String>,
    flags: Vec<String>,
}

impl HostCompiler {
    /// Takes the compiler that `CXX` names, or else the first of `c++`, `g++` and `clang++`.
    pub fn find() -> Result<Self> {
        if let Some(command) = env::var_os("CXX").filter(|command| !command.is_empty()) {
            return Self::from_command(command);
        }
        let found = USUAL_NAMES.iter().find_map(|name| Self::from_command(name).ok());
        found.ok_or_else(|| missing(format!("none of {} runs", USUAL_NAMES.join(", "))))
    }

    /// Takes the compiler at a path, or a command with arguments such as `ccache g++`.
    pub fn from_command(command: impl AsRef<OsStr>) -> Result<Self> {
        let command = command.as_ref();
        let (program, leading_args) = match command.to_str() {
            Some(text) if !Path::new(text).is_file() => {
                let mut words = text.split_whitespace().map(str::to_owned);
                (words.next().unwrap_or_default().into(), words.collect())
            }
            _ => (command.to_owned(), Vec::new()),
        };
        let flags = CODE_FLAGS.iter().chain(LINK_FLAGS).map(|&flag| flag.to_owned()).collect();
        let mut compiler = Self { program, identity: String::new(), leading_args, flags };
        let version = compiler.ask("--version")?;
        compiler.identity = format!("{version} for {}", compiler.ask("-dumpmachine")?);
        let is_clang = version.contains("clang");
        let checks = match Sanitizer::get() {
            None => DEFINITIONS_FLAG.to_vec(),
            Some(_) if is_clang => [SANITIZER_FLAGS, CLANG_SANITIZER_FLAGS].concat(),
            Some(_) => [SANITIZER_FLAGS, GCC_SANITIZER_FLAGS].concat(),
        };
        // Nothing at run time could stop a frame that steps over the end of a fiber's stack.
        Ok(compiler.with_flags(checks).with_flags(if is_clang {
            vec![
                format!("-Wframe-larger-than={MAX_FRAME_BYTES}"),
                "-Werror=frame-larger-than".into(),
            ]
        } else {
            vec![format!("-Werror=frame-larger-than={MAX_FRAME_BYTES}")]
        }))
    }

    /// Adds flags after the built-in ones, such as a macro's definition. They key the kernel cache.
    #[must_use]
    pub fn with_flags(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Compiles any C++ `text` that is built on [`SCHEDULER_HEADER`]. `name` is for messages.
    #[doc(hidden)]
    pub fn compile_text(&self, name: &str, text: &str) -> Result<Binary> {
        let folder = tempfile::Builder::new().prefix("warpwave-").tempdir().map_err(no_scratch)?;
        let source = folder.path().join("kernel.cpp");
        let object = folder.path().join("kernel.so");
        fs::write(&source, text).map_err(no_scratch)?;
        let output = self.command().arg(&source).args(&self.flags).arg("-o").arg(&object).output();
        let output = output.map_err(|error| self.does_not_run(error))?;
        let failure = |log| Error::compile(name, log);
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            return Err(failure(format!("{log}({}: {})", self.identity, output.status)));
        }
        let image = fs::read(&object).map_err(no_scratch)?;
        let shape = Shape::find(&image).ok_or_else(|| failure("it exports no kernel".into()))?;
        Ok(Binary::new(image, EXPORT_SYMBOL, shape.shared_bytes))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.leading_args).stdin(Stdio::null()).env("LC_ALL", "C");
        if Sanitizer::get().is_some() {
            // The compiler would run under it too, and fail for its leaks.
            command.env_remove("LD_PRELOAD");
        }
        command
    }

    /// The first line that the compiler prints for `option`.
    fn ask(&self, option: &str) -> Result<String> {
        let output =
            self.command().arg(option).output().map_err(|error| self.does_not_run(error))?;
        match String::from_utf8_lossy(&output.stdout).lines().next() {
            Some(line) if output.status.success() => Ok(line.to_owned()),
            _ => Err(missing(format!("`{}` does not answer {option}", self.program.display()))),
        }
    }

    fn does_not_run(&self, error: io::Error) -> Error {
        missing(format!("`{}` does not run: {error}", self.program.display()))
    }
}

impl Compiler for HostCompiler {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn prelude(&self) -> SourceFile {
        PRELUDE
    }

    fn options(&self, _: &Target) -> Vec<String> {
        self.leading_args.iter().chain(&self.flags).cloned().collect()
    }

    fn compile(&self, program: &Program, _: &Target) -> Result<Binary> {
        self.compile_text(&program.name, &program.text)
    }
}

/// The size of the parameter struct of a kernel that a [`HostCompiler`] made.
pub fn params_bytes(binary: &Binary) -> Option<u32> {
    Shape::find(&binary.image).map(|shape| shape.params_bytes)
}

fn missing(cause: String) -> Error {
    Error::missing(
        "the emulator's C++ compiler",
        cause,
        "install g++ 11 or later or clang++, or set CXX to one",
    )
}

/// Both the compiler and the loader go through the temporary folder.
pub(crate) fn no_scratch(error: io::Error) -> Error {
    Error::missing(
        "the emulator's temporary folder",
        error.to_string(),
        "set TMPDIR to a folder that can be written",
    )
}
