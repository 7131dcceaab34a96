//! An open file, and the bytes of its entries.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Error, Result};
use crate::TensorDesc;

#[derive(Debug)]
pub(super) struct Source {
    pub(super) path: PathBuf,
    file: Mutex<File>,
}

impl Source {
    /// The file and its length.
    pub(super) fn open(path: &Path) -> Result<(Self, usize)> {
        let failed = Error::io("open", path);
        // Opening a pipe could wait for ever.
        let kind = fs::metadata(path).map_err(&failed)?;
        if !kind.is_file() {
            let cause = if kind.is_dir() {
                "it is a folder; name a .safetensors file in it"
            } else {
                "it is a pipe or a device; save its contents to a file first"
            };
            return Err(Error::NotSafetensors { path: path.to_owned(), cause });
        }
        let file = File::open(path).map_err(&failed)?;
        let len = usize::try_from(file.metadata().map_err(&failed)?.len()).unwrap_or(usize::MAX);
        Ok((Self { path: path.to_owned(), file: Mutex::new(file) }, len))
    }

    /// Appends `len` bytes from `start` to `bytes`, or as many as there are.
    pub(super) fn read_at(&self, start: usize, len: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let (mut file, failed) = (self.file.lock(), Error::io("read", &self.path));
        file.seek(SeekFrom::Start(start as u64)).map_err(&failed)?;
        file.by_ref().take(len as u64).read_to_end(bytes).map(drop).map_err(failed)
    }
}

/// One entry of a file, whose bytes are known to lie within it.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) desc: TensorDesc,
    pub(super) source: Arc<Source>,
    pub(super) start: usize,
}

impl Entry {
    pub(super) fn read(&self) -> Result<Vec<u8>> {
        let (mut bytes, len) = (Vec::new(), self.desc.allocated_bytes());
        (bytes.try_reserve_exact(len))
            .map_err(|_| self.error(format!("takes {len} bytes, more than the host has free")))?;
        self.source.read_at(self.start, len, &mut bytes)?;
        if bytes.len() < len {
            return Err(self.error("is cut off: the file has shrunk since it was opened"));
        }
        Ok(bytes)
    }

    pub(super) fn error(&self, problem: impl Display) -> Error {
        Error::tensor(&self.source.path, &self.name, problem)
    }
}
