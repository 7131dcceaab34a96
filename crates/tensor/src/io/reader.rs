//! Reading a checkpoint.

use std::collections::BTreeMap;
use std::path::Path;

use super::assemble::{Assembly, Scaling, Tensor};
use super::header::{self, Metadata};
use super::manifest::{Manifest, ScaleBits};
use super::{Desc, Error, GlobalScale, HostTensor, Layout, Result};

/// An open checkpoint, of which only the header is in memory.
///
/// Opening checks every size and offset against the file, so no tensor takes more memory than it
/// has bytes there. The file stays open: a [`Writer`](super::Writer) may replace it meanwhile.
#[derive(Debug)]
pub struct Reader {
    metadata: Metadata,
    tensors: BTreeMap<String, Tensor>,
    global_scales: BTreeMap<String, ScaleBits>,
}

impl Reader {
    /// Opens a file, and finds the block-scaled tensors of every [`Layout`] in it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_shards([path])
    }

    /// Opens several files as one checkpoint. The parts of a tensor may lie in different ones;
    /// where their metadata disagrees, the last file wins.
    pub fn open_shards(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let (mut assembly, mut metadata) = (Assembly::default(), Metadata::new());
        let mut manifests = Vec::new();
        for path in paths {
            let (mut more_metadata, entries) = header::read(path.as_ref())?;
            assembly.add(entries)?;
            manifests.push((Manifest::take(&mut more_metadata, path.as_ref())?, path));
            metadata.extend(more_metadata);
        }
        let mut global_scales = BTreeMap::new();
        for (manifest, path) in manifests {
            assembly.claim_native(&manifest, path.as_ref())?;
            global_scales.extend(manifest.global_scales);
        }
        assembly.claim_foreign()?;
        Ok(Self { metadata, tensors: assembly.finish()?, global_scales })
    }

    /// Opens a file as the `safetensors` library sees it: every entry is a plain tensor.
    pub fn open_raw(path: impl AsRef<Path>) -> Result<Self> {
        let (mut metadata, entries) = header::read(path.as_ref())?;
        metadata.remove(super::manifest::KEY);
        let mut assembly = Assembly::default();
        assembly.add(entries)?;
        Ok(Self { metadata, tensors: assembly.finish()?, global_scales: BTreeMap::new() })
    }

    /// The file's metadata, without the entry in which warpwave describes its tensors.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// The name and descriptor of every tensor, in the order of the names.
    pub fn tensors(&self) -> impl ExactSizeIterator<Item = (&str, &Desc)> {
        self.tensors.iter().map(|(name, tensor)| (name.as_str(), &tensor.desc))
    }

    /// The descriptor of the tensor `name`.
    pub fn desc(&self, name: &str) -> Result<&Desc> {
        Ok(&self.find(name)?.desc)
    }

    /// The layout in which the tensor `name` is stored. That of a plain tensor is the native one.
    pub fn layout(&self, name: &str) -> Result<Layout> {
        Ok(self.find(name)?.scaling.as_ref().map_or(Layout::Native, |found| found.scheme.layout))
    }

    /// Reads the tensor `name`.
    pub fn read(&self, name: &str) -> Result<HostTensor> {
        let Tensor { data, scaling, .. } = self.find(name)?;
        Ok(match scaling {
            None => HostTensor::plain(data.desc.clone(), data.read()?),
            Some(scaling) => HostTensor::quantized(
                scaling.desc.clone(),
                data.read()?,
                scaling.scales.read()?,
                self.read_global_scale(name, scaling)?,
            ),
        })
    }

    fn read_global_scale(&self, name: &str, scaling: &Scaling) -> Result<Option<GlobalScale>> {
        let Some(entry) = &scaling.global_scale else { return Ok(None) };
        let stored: f32 = bytemuck::pod_read_unaligned(&entry.read()?);
        // Another program may have changed the entry and kept the metadata; the entry counts.
        let exact = (self.global_scales.get(name).map(|&bits| GlobalScale::from(bits)))
            .filter(|exact| exact.is_consistent())
            .filter(|&exact| scaling.scheme.store_global(exact).to_bits() == stored.to_bits());
        Ok(Some(exact.unwrap_or_else(|| scaling.scheme.load_global(stored))))
    }

    fn find(&self, name: &str) -> Result<&Tensor> {
        self.tensors.get(name).ok_or_else(|| Error::NotFound { name: name.to_owned() })
    }
}
