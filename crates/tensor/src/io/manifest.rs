//! What warpwave adds to a file's metadata, for what safetensors cannot say itself.

use std::collections::BTreeMap;
use std::path::Path;

use gpu_core::DType;
use serde::{Deserialize, Serialize};

use super::{Error, GlobalScale, Result};
use crate::BlockFormat;
use crate::desc::Version;

/// The metadata key whose value is the manifest, as JSON.
pub(super) const KEY: &str = "warpwave";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    version: Version,
    /// Block-scaled tensors in the native layout.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) quantized: BTreeMap<String, Quantized>,
    /// Packed tensors that end within a byte, which safetensors refuses. Each is stored as bytes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) packed: BTreeMap<String, Packed>,
    /// Global scales whose other form does not follow from the stored one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) global_scales: BTreeMap<String, ScaleBits>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Quantized {
    pub(super) format: BlockFormat,
    pub(super) sizes: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Packed {
    pub(super) dtype: DType,
    pub(super) sizes: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScaleBits {
    value: u32,
    reciprocal: u32,
}

impl From<GlobalScale> for ScaleBits {
    fn from(scale: GlobalScale) -> Self {
        Self { value: scale.value.to_bits(), reciprocal: scale.reciprocal.to_bits() }
    }
}

impl From<ScaleBits> for GlobalScale {
    fn from(bits: ScaleBits) -> Self {
        Self { value: f32::from_bits(bits.value), reciprocal: f32::from_bits(bits.reciprocal) }
    }
}

impl Manifest {
    /// Takes the manifest out of the metadata of the file `path`. Most files have none.
    pub(super) fn take(metadata: &mut BTreeMap<String, String>, path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(rename = "version")]
            _version: Version,
        }

        let Some(text) = metadata.remove(KEY) else { return Ok(Self::default()) };
        // The version comes first, so that a later one is reported as that, whatever else changed.
        (serde_json::from_str::<Versioned>(&text).and_then(|_| serde_json::from_str(&text)))
            .map_err(|cause| Error::header(path, format!("in the metadata {KEY:?}, {cause}")))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.quantized.is_empty() && self.packed.is_empty() && self.global_scales.is_empty()
    }
}
