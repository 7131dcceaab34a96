//! The serialized form of descriptors. It is apart from their fields, so that it can stay the same
//! while they change, and it is read through their constructors, which validate it.

use gpu_core::{DType, Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{QuantizedDesc, TensorDesc};
use crate::BlockFormat;

/// The format version. Every release reads all earlier ones.
#[derive(Clone, Copy, Serialize, Deserialize)]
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
