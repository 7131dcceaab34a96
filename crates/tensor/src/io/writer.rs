//! Writing a checkpoint.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use gpu_core::DType;

use super::destination::Destination;
use super::gather::write_row_major;
use super::header::{self, METADATA_KEY, Metadata};
use super::layout::Scheme;
use super::manifest::{self, Manifest, Packed, Quantized, ScaleBits};
use super::{Error, GlobalScale, HostTensor, Layout, Result};
use crate::{QuantizedDesc, TensorDesc};

/// A file that is being written, a tensor at a time.
///
/// Nothing happens to the path until [`finish`](Self::finish) replaces it in one step, so an error,
/// a drop or a crash leaves the old file whole, and the path may be the one being read. Since the
/// header comes first, tensors wait in a nameless file beside it: finishing needs room for two.
///
/// A tensor that is refused leaves the writer as it was.
#[derive(Debug)]
#[must_use = "nothing is written until `finish` is called"]
pub struct Writer {
    path: PathBuf,
    destination: Destination,
    spool: File,
    entries: Vec<Spooled>,
    /// The names of all tensors and entries.
    names: BTreeSet<String>,
    metadata: Metadata,
    manifest: Manifest,
}

/// An entry whose bytes are in the spool.
#[derive(Debug)]
struct Spooled {
    name: String,
    desc: TensorDesc,
    start: u64,
}

/// An entry to be written: its name, its descriptor in the file, and where its elements are now.
struct Part<'a> {
    name: String,
    stored: TensorDesc,
    source: TensorDesc,
    bytes: &'a [u8],
}

impl Writer {
    /// Starts a file. One that exists keeps its permissions, and a link to it stays a link.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let destination = Destination::new(path).map_err(Error::io("write", path))?;
        Ok(Self {
            path: path.to_owned(),
            spool: destination.scratch().map_err(Error::io("write", path))?,
            destination,
            entries: Vec::new(),
            names: BTreeSet::new(),
            metadata: Metadata::new(),
            manifest: Manifest::default(),
        })
    }

    /// Sets entries of the file's metadata, such as those of [`Reader::metadata`]. The key
    /// `warpwave` is reserved.
    ///
    /// [`Reader::metadata`]: super::Reader::metadata
    pub fn add_metadata(
        &mut self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<()> {
        let added: Metadata =
            entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        if added.contains_key(manifest::KEY) {
            return Err(Error::unwritable(manifest::KEY, "that metadata key is reserved"));
        }
        self.metadata.extend(added);
        Ok(())
    }

    /// Adds a tensor, in the native layout.
    pub fn write(&mut self, name: &str, tensor: &HostTensor) -> Result<()> {
        self.write_as(name, tensor, Layout::Native)
    }

    /// Adds a tensor in `layout`, which makes no difference to a plain one.
    pub fn write_as(&mut self, name: &str, tensor: &HostTensor, layout: Layout) -> Result<()> {
        match tensor {
            HostTensor::Plain { desc, data, .. } => self.write_plain(name, desc, data),
            HostTensor::Quantized { desc, data, scales, global_scale, .. } => {
                let scheme =
                    choose_scheme(desc, layout).map_err(|why| Error::unwritable(name, why))?;
                self.write_quantized(name, scheme, desc, [data, scales], *global_scale)
            }
        }
    }

    fn write_plain(&mut self, name: &str, desc: &TensorDesc, bytes: &[u8]) -> Result<()> {
        if bytes.len() < desc.allocated_bytes() {
            return Err(wrong_length(name, desc, bytes));
        }
        let dense = TensorDesc::row_major(desc.dtype(), desc.sizes())?;
        let ends_within_a_byte = !header::fills_whole_bytes(&dense);
        let stored = if ends_within_a_byte {
            TensorDesc::row_major(DType::U8, &[dense.allocated_bytes()])?
        } else {
            dense
        };
        self.spool(
            name,
            vec![Part { name: name.to_owned(), stored, source: desc.clone(), bytes }],
        )?;
        if ends_within_a_byte {
            let record = Packed { dtype: desc.dtype(), sizes: desc.sizes().to_vec() };
            self.manifest.packed.insert(name.to_owned(), record);
        }
        Ok(())
    }

    fn write_quantized(
        &mut self,
        name: &str,
        scheme: Scheme,
        desc: &QuantizedDesc,
        [data, scales]: [&[u8]; 2],
        global_scale: Option<GlobalScale>,
    ) -> Result<()> {
        if global_scale.is_some() != desc.format().has_global_scale() {
            let needs = if global_scale.is_some() { "takes no" } else { "needs a" };
            return Err(Error::unwritable(name, format!("{desc} {needs} global scale")));
        }
        let global = global_scale.map_or([0; 4], |scale| scheme.store_global(scale).to_le_bytes());
        let mut parts = Vec::new();
        for ((part, stored), bytes) in
            scheme.parts(name, desc)?.into_iter().zip([data, scales, &global])
        {
            if bytes.len() != stored.allocated_bytes() {
                return Err(wrong_length(&part, &stored, bytes));
            }
            parts.push(Part { name: part, source: stored.clone(), stored, bytes });
        }
        self.spool(name, parts)?;

        if scheme.layout == Layout::Native {
            let record = Quantized { format: desc.format(), sizes: desc.sizes().to_vec() };
            self.manifest.quantized.insert(name.to_owned(), record);
        }
        let read_back = ScaleBits::from(scheme.load_global(f32::from_le_bytes(global)));
        if let Some(exact) = global_scale.map(ScaleBits::from).filter(|&exact| exact != read_back) {
            self.manifest.global_scales.insert(name.to_owned(), exact);
        }
        Ok(())
    }

    /// Adds all parts of the tensor `name`, or none.
    fn spool(&mut self, name: &str, parts: Vec<Part<'_>>) -> Result<()> {
        let mut names: Vec<_> = parts.iter().map(|part| part.name.clone()).collect();
        names.push(name.to_owned());
        let is_taken = |name: &&String| *name == METADATA_KEY || self.names.contains(*name);
        if let Some(taken) = names.iter().find(is_taken) {
            return Err(Error::unwritable(name, format!("the name {taken:?} is taken")));
        }
        let append = |Part { name, stored, source, bytes }| {
            let start = (&self.spool).seek(SeekFrom::End(0))?;
            write_row_major(&source, bytes, BufWriter::new(&self.spool))?;
            Ok(Spooled { name, desc: stored, start })
        };
        let entries: io::Result<Vec<_>> = parts.into_iter().map(append).collect();
        self.entries.extend(entries.map_err(Error::io("write", &self.path))?);
        self.names.extend(names);
        Ok(())
    }

    /// Writes the file, flushes it to the disk and puts it in place.
    pub fn finish(mut self) -> Result<()> {
        if !self.manifest.is_empty() {
            let manifest = serde_json::to_string(&self.manifest)
                .map_err(|cause| Error::header(&self.path, cause))?;
            self.metadata.insert(manifest::KEY.to_owned(), manifest);
        }
        // With the widest types first, every entry is aligned for those who map the file.
        self.entries.sort_by_key(|entry| Reverse(entry.desc.dtype().bits()));
        let (mut infos, mut end) = (Vec::new(), 0);
        for Spooled { name, desc, .. } in &self.entries {
            infos.push((name.clone(), header::info(name, desc, end)?));
            end += desc.allocated_bytes();
        }
        let header = header::encode(&self.metadata, infos, &self.path)?;

        let fill = |file: &mut File| {
            file.write_all(&header)?;
            self.entries.iter().try_for_each(|entry| {
                (&self.spool).seek(SeekFrom::Start(entry.start))?;
                let mut bytes = (&self.spool).take(entry.desc.allocated_bytes() as u64);
                io::copy(&mut bytes, file).map(drop)
            })
        };
        self.destination.replace(fill).map_err(Error::io("write", &self.path))
    }
}

fn choose_scheme(desc: &QuantizedDesc, layout: Layout) -> Result<Scheme, String> {
    let format = desc.format();
    let scheme = Scheme::new(layout, format).ok_or_else(|| {
        let formats: Vec<_> = Scheme::all_of(layout).map(|scheme| scheme.format.name()).collect();
        format!(
            "the {layout} layout takes {}, not {format}; use the native one",
            formats.join(", ")
        )
    })?;
    if layout != Layout::Native && desc.sizes() != desc.data().sizes() {
        return Err(format!(
            "the {layout} layout needs a last size that is a multiple of {}, but the tensor is \
             {desc}; use the native layout",
            format.block_len()
        ));
    }
    Ok(scheme)
}

fn wrong_length(name: &str, desc: &TensorDesc, bytes: &[u8]) -> Error {
    let (needed, given) = (desc.allocated_bytes(), bytes.len());
    Error::unwritable(name, format!("{desc} takes {needed} bytes, but {given} were given"))
}
