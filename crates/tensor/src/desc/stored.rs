//! The serialized form of descriptors. It is apart from their fields, so that it can stay the same
//! while they change, and it is read through their constructors, which validate it.

use gpu_core::{DType, Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{GemmDesc, GemmOperand, QuantizedDesc, TensorDesc};
use crate::BlockFormat;

/// The format version. Every release reads all earlier ones.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(crate) struct Version;

impl From<Version> for u32 {
    fn from(_: Version) -> Self {
        1
    }
}

impl TryFrom<u32> for Version {
    type Error = Error;

    fn try_from(found: u32) -> Result<Self> {
        let known = u32::from(Self);
        if found == known {
            return Ok(Self);
        }
        Err(Error::Invalid(format!(
            "the format version is {found}, but this release reads {known}; upgrade warpwave"
        )))
    }
}

/// Implements both serde traits for a descriptor, by way of its stored form.
macro_rules! stored_as {
    ($Desc:ty, $Stored:ty) => {
        impl Serialize for $Desc {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$Stored>::of(self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $Desc {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$Stored>::deserialize(deserializer)?.validate().map_err(de::Error::custom)
            }
        }
    };
}

stored_as!(TensorDesc, StoredTensor);
stored_as!(QuantizedDesc, StoredQuantized);
stored_as!(GemmDesc, StoredGemm);

#[derive(Serialize, Deserialize)]
#[serde(rename = "TensorDesc", deny_unknown_fields)]
struct StoredTensor {
    version: Version,
    dtype: DType,
    sizes: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
}

impl StoredTensor {
    fn of(desc: &TensorDesc) -> Self {
        Self {
            version: Version,
            dtype: desc.dtype(),
            sizes: desc.sizes().to_vec(),
            strides: desc.strides().to_vec(),
            offset: desc.offset(),
        }
    }

    fn validate(self) -> Result<TensorDesc> {
        TensorDesc::strided(self.dtype, &self.sizes, &self.strides, self.offset)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "QuantizedDesc", deny_unknown_fields)]
struct StoredQuantized {
    version: Version,
    format: BlockFormat,
    sizes: Vec<usize>,
}

impl StoredQuantized {
    fn of(desc: &QuantizedDesc) -> Self {
        Self { version: Version, format: desc.format(), sizes: desc.sizes().to_vec() }
    }

    fn validate(self) -> Result<QuantizedDesc> {
        QuantizedDesc::new(self.format, &self.sizes)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "GemmDesc", deny_unknown_fields)]
struct StoredGemm {
    version: Version,
    a: StoredOperand,
    b: StoredOperand,
    c: Option<TensorDesc>,
    d: TensorDesc,
    bias: Option<TensorDesc>,
}

impl StoredGemm {
    fn of(desc: &GemmDesc) -> Self {
        Self {
            version: Version,
            a: StoredOperand::of(desc.a()),
            b: StoredOperand::of(desc.b()),
            c: desc.c().cloned(),
            d: desc.d().clone(),
            bias: desc.bias().cloned(),
        }
    }

    fn validate(self) -> Result<GemmDesc> {
        let desc = GemmDesc::new(self.a.restore(), self.b.restore(), self.d)?;
        let desc = self.c.into_iter().try_fold(desc, GemmDesc::with_c)?;
        self.bias.into_iter().try_fold(desc, GemmDesc::with_bias)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "GemmOperand", deny_unknown_fields)]
struct StoredOperand {
    matrix: TensorDesc,
    transposed: bool,
    block_scales: Option<(BlockFormat, TensorDesc)>,
    global_scale: bool,
}

impl StoredOperand {
    fn of(operand: &GemmOperand) -> Self {
        Self {
            matrix: operand.matrix.clone(),
            transposed: operand.is_transposed,
            block_scales: operand.block_scales.clone(),
            global_scale: operand.has_global_scale,
        }
    }

    fn restore(self) -> GemmOperand {
        let unscaled = GemmOperand {
            matrix: self.matrix,
            is_transposed: self.transposed,
            block_scales: None,
            has_global_scale: self.global_scale,
        };
        match self.block_scales {
            Some((format, scales)) => unscaled.with_block_scales(format, scales),
            None => unscaled,
        }
    }
}
