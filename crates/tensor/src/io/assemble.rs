//! Finds the tensors that the entries of a checkpoint make up.

use std::collections::BTreeMap;
use std::path::Path;

use gpu_core::DType;

use super::layout::Scheme;
use super::manifest::{Manifest, Packed, Quantized};
use super::source::Entry;
use super::{Desc, Error, Layout, Result};
use crate::{QuantizedDesc, TensorDesc};

/// A tensor, and the entries that hold it.
#[derive(Debug)]
pub(super) struct Tensor {
    pub(super) desc: Desc,
    pub(super) data: Entry,
    pub(super) scaling: Option<Scaling>,
}

/// What a block-scaled tensor has beside its data.
#[derive(Debug)]
pub(super) struct Scaling {
    pub(super) desc: QuantizedDesc,
    pub(super) scheme: Scheme,
    pub(super) scales: Entry,
    pub(super) global_scale: Option<Entry>,
}

/// Entries on their way to being tensors. Each belongs to one at most.
#[derive(Default)]
pub(super) struct Assembly {
    loose: BTreeMap<String, Entry>,
    tensors: BTreeMap<String, Tensor>,
}

impl Assembly {
    /// Adds the entries of one file.
    pub(super) fn add(&mut self, entries: Vec<Entry>) -> Result<()> {
        for entry in entries {
            if let Some(first) = self.loose.get(&entry.name) {
                return Err(entry.error(format!("is also in {}", first.source.path.display())));
            }
            self.loose.insert(entry.name.clone(), entry);
        }
        Ok(())
    }

    /// Assembles the tensors that the manifest of the file `path` lists.
    pub(super) fn claim_native(&mut self, manifest: &Manifest, path: &Path) -> Result<()> {
        let lie = |name, problem| Error::tensor(path, name, format!("is not as listed: {problem}"));
        for (name, record) in &manifest.packed {
            self.claim_packed(name, record).map_err(|problem| lie(name, problem))?;
        }
        for (name, Quantized { format, sizes }) in &manifest.quantized {
            let scheme = Scheme::new(Layout::Native, *format).ok_or("it has no layout".to_owned());
            (scheme.and_then(|scheme| self.claim_quantized(name, scheme, sizes)))
                .map_err(|problem| lie(name, problem))?;
        }
        Ok(())
    }

    /// Assembles the tensors of the other layouts, which only names, types and sizes reveal.
    pub(super) fn claim_foreign(&mut self) -> Result<()> {
        let foreign = Layout::ALL.iter().filter(|&&layout| layout != Layout::Native);
        for scheme in foreign.flat_map(|&layout| Scheme::all_of(layout)) {
            let candidates: Vec<_> = (self.loose.values())
                .filter_map(|data| Some((data.name.strip_suffix(scheme.data.0)?, data)))
                .filter(|(name, _)| self.resembles(name, scheme))
                .map(|(name, data)| (name.to_owned(), data.clone()))
                .collect();
            for (name, data) in candidates {
                let outcome = (scheme.logical_sizes(data.desc.sizes()))
                    .ok_or_else(|| format!("{:?}, {}, is not whole blocks", data.name, data.desc))
                    .and_then(|sizes| self.claim_quantized(&name, scheme, &sizes));
                // Many other checkpoints give 8-bit floats scales of other shapes, by these names.
                if let (Err(problem), DType::U8) = (outcome, scheme.data.1) {
                    let Scheme { layout, format, .. } = scheme;
                    let problem = format!(
                        "is named as {format} in the {layout} layout, but {problem}; \
                         `Reader::open_raw` reads the parts as they are"
                    );
                    return Err(Error::tensor(&data.source.path, &name, problem));
                }
            }
        }
        Ok(())
    }

    /// All tensors, with each entry that is left as a plain one.
    pub(super) fn finish(mut self) -> Result<BTreeMap<String, Tensor>> {
        for (name, data) in self.loose {
            if self.tensors.contains_key(&name) {
                return Err(data.error("has the name of a block-scaled tensor as well"));
            }
            let desc = Desc::Plain(data.desc.clone());
            self.tensors.insert(name, Tensor { desc, data, scaling: None });
        }
        Ok(self.tensors)
    }

    /// Whether the name `name` is free, and every part is there with the type that `scheme` gives.
    fn resembles(&self, name: &str, scheme: Scheme) -> bool {
        let is_taken = self.tensors.contains_key(name)
            || (!scheme.data.0.is_empty() && self.loose.contains_key(name));
        let global_scale = scheme.global_scale.map(|suffix| (suffix, DType::F32));
        let mut parts = [scheme.data, scheme.scales].into_iter().chain(global_scale);
        !is_taken
            && parts.all(|(suffix, dtype)| {
                let entry = self.loose.get(&format!("{name}{suffix}"));
                entry.is_some_and(|entry| entry.holds(dtype))
            })
    }

    fn claim_packed(&mut self, name: &str, record: &Packed) -> Result<(), String> {
        let describe = || {
            let desc = TensorDesc::row_major(record.dtype, &record.sizes)?;
            Ok((TensorDesc::row_major(DType::U8, &[desc.allocated_bytes()])?, desc))
        };
        let (bytes, desc) = describe().map_err(|cause: gpu_core::Error| cause.to_string())?;
        let mut data = self.find(name, &bytes, &desc)?;
        data.desc = desc.clone();
        self.insert(name, Tensor { desc: Desc::Plain(desc), data, scaling: None })
    }

    fn claim_quantized(
        &mut self,
        name: &str,
        scheme: Scheme,
        sizes: &[usize],
    ) -> Result<(), String> {
        let desc = QuantizedDesc::new(scheme.format, sizes).map_err(|cause| cause.to_string())?;
        let parts = scheme.parts(name, &desc).map_err(|cause| cause.to_string())?;
        let find = |(part, expected): &(String, TensorDesc)| self.find(part, expected, &desc);
        let (data, scales) = (find(&parts[0])?, find(&parts[1])?);
        let global_scale = parts.get(2).map(find).transpose()?;
        let scaling = Some(Scaling { desc: desc.clone(), scheme, scales, global_scale });
        self.insert(name, Tensor { desc: Desc::Quantized(desc), data, scaling })
    }

    /// The entry `part`, which must be as `expected` to be a part of `whole`.
    fn find(
        &self,
        part: &str,
        expected: &TensorDesc,
        whole: &impl std::fmt::Display,
    ) -> Result<Entry, String> {
        let needs = format!("{whole} needs {part:?} to be {expected}");
        let entry = self.loose.get(part).ok_or_else(|| format!("{needs}, and it is missing"))?;
        // A single number is stored with no dimensions or with one.
        let both_single = expected.elements() == 1 && entry.desc.elements() == 1;
        let has_sizes = both_single || entry.desc.sizes() == expected.sizes();
        if has_sizes && entry.holds(expected.dtype()) {
            return Ok(entry.clone());
        }
        Err(format!("{needs}, and it is {}", entry.desc))
    }

    fn insert(&mut self, name: &str, tensor: Tensor) -> Result<(), String> {
        if self.tensors.contains_key(name) {
            return Err("another tensor has its name".to_owned());
        }
        self.loose.remove(&tensor.data.name);
        if let Some(Scaling { scales, global_scale, .. }) = &tensor.scaling {
            for part in std::iter::once(scales).chain(global_scale) {
                self.loose.remove(&part.name);
            }
        }
        self.tensors.insert(name.to_owned(), tensor);
        Ok(())
    }
}

impl Entry {
    /// Whether it has the type `dtype`. MX scales are bytes in most files, but E8M0 in newer ones.
    fn holds(&self, dtype: DType) -> bool {
        let is_mx_scale = self.desc.dtype() == DType::E8M0
            && (self.name.ends_with("scale") || self.name.ends_with("scales"));
        self.desc.dtype() == dtype || (is_mx_scale && dtype == DType::U8)
    }
}
