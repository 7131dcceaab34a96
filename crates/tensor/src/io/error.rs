//! What can go wrong with a file.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },

    /// The file is something else.
    #[error("{} is not a safetensors file: {cause}", path.display())]
    #[non_exhaustive]
    NotSafetensors {
        /// The file.
        path: PathBuf,
        /// What it is instead, and what to do.
        cause: &'static str,
    },

    /// The header is damaged, in a way that concerns no one tensor.
    #[error("cannot use the header of {}: {problem}", path.display())]
    #[non_exhaustive]
    Header {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        problem: String,
    },

    /// A tensor is cut off, contradicts itself or does not fit in memory.
    #[error("tensor {name:?} in {} {problem}", path.display())]
    #[non_exhaustive]
    Tensor {
        /// The file.
        path: PathBuf,
        /// The tensor.
        name: String,
        /// What is wrong.
        problem: String,
    },

    /// No tensor has this name.
    #[error("there is no tensor {name:?}; `Reader::tensors` lists the names")]
    #[non_exhaustive]
    NotFound {
        /// The name that was asked for.
        name: String,
    },

    /// A tensor or a metadata entry cannot be written as asked.
    #[error("cannot write {name:?}: {problem}")]
    #[non_exhaustive]
    Unwritable {
        /// The tensor or the metadata key.
        name: String,
        /// Why not, and what would do.
        problem: String,
    },

    /// A descriptor or a device failed.
    #[error(transparent)]
    Core(#[from] gpu_core::Error),
}

impl Error {
    pub(super) fn io(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub(super) fn header(path: &Path, problem: impl Display) -> Self {
        Self::Header { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(super) fn tensor(path: &Path, name: &str, problem: impl Display) -> Self {
        Self::Tensor { path: path.to_owned(), name: name.to_owned(), problem: problem.to_string() }
    }

    pub(super) fn unwritable(name: &str, problem: impl Display) -> Self {
        Self::Unwritable { name: name.to_owned(), problem: problem.to_string() }
    }
}
