//! Compiled kernels on disk.
//!
//! An entry is named by a hash of everything that shapes its code. It is written under another name
//! and renamed, so racing processes see all of it or nothing. The cache only saves time: whatever
//! is wrong with it, the kernel is compiled.
//!
//! An entry is a checksum (32 bytes, over its key and the rest), the shared bytes and the entry
//! symbol's length (`u32`, little-endian), the symbol, and the image.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gpu_core::{Binary, Compiler, Program, Result, Target};
use sha2::{Digest, Sha256};

/// Part of every key, so that an entry in another format is never read.
const FORMAT: &str = "warpwave kernel 1";

/// No kernel comes near this. A larger file is not read.
const MAX_ENTRY_BYTES: u64 = 64 << 20;

type Hash = [u8; 32];

pub(crate) struct KernelCache {
    folder: Option<PathBuf>,
}

impl KernelCache {
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder }
    }

    pub(crate) fn get_or_build(
        &self,
        program: &Program,
        compiler: &dyn Compiler,
        target: &Target,
    ) -> Result<Binary> {
        let Some(folder) = &self.folder else { return program.build(compiler, target) };
        let options = compiler.options(target);
        let parts = [FORMAT, compiler.identity(), &target.arch, &program.text];
        let key = hash(parts.into_iter().chain(options.iter().map(String::as_str)));
        let path = folder.join(key.map(|byte| format!("{byte:02x}")).concat());

        // Devices of one architecture can differ in shared memory; building reports the excess.
        let fits = |binary: &Binary| binary.shared_bytes <= target.max_shared_bytes;
        if let Some(binary) = read(&path, &key).filter(fits) {
            return Ok(binary);
        }
        log::debug!("compiling {} for {}", program.name, target.arch);
        let binary = program.build(compiler, target)?;
        if let Err(error) = write(folder, &path, &key, &binary) {
            log::warn!(
                "cannot cache a kernel in {}: {error}; set WARPWAVE_CACHE_DIR to a writable folder",
                folder.display()
            );
        }
        Ok(binary)
    }
}

fn hash(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Hash {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.as_ref().len().to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

fn read(path: &Path, key: &Hash) -> Option<Binary> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_ENTRY_BYTES)?;
    let entry = fs::read(path).ok()?;
    let (checksum, body) = entry.split_first_chunk()?;
    if *checksum != hash([key, body]) {
        return None;
    }
    let (shared_bytes, body) = body.split_first_chunk()?;
    let (symbol_len, body) = body.split_first_chunk()?;
    let (symbol, image) = body.split_at_checked(u32::from_le_bytes(*symbol_len) as usize)?;
    let symbol = std::str::from_utf8(symbol).ok()?;
    Some(Binary::new(image.to_vec(), symbol, u32::from_le_bytes(*shared_bytes)))
}

fn write(folder: &Path, path: &Path, key: &Hash, binary: &Binary) -> io::Result<()> {
    let symbol_len = u32::try_from(binary.entry.len()).map_err(io::Error::other)?;
    let sizes = [binary.shared_bytes.to_le_bytes(), symbol_len.to_le_bytes()];
    let body = [sizes.as_flattened(), binary.entry.as_bytes(), &binary.image].concat();

    let mut builder = DirBuilder::new();
    // Entries are code that this user will run, so nobody else may put them there.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;

    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&hash([key, body.as_slice()]))?;
    file.write_all(&body)?;
    file.persist(path)?;
    Ok(())
}
