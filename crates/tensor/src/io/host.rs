//! Tensors in host memory.

use std::fmt;

use crate::{QuantizedDesc, TensorDesc};

/// The descriptor of a tensor in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Desc {
    /// A tensor of one type, packed or not. It is row-major.
    Plain(TensorDesc),
    /// A block-scaled tensor.
    Quantized(QuantizedDesc),
}

impl Desc {
    /// Its logical sizes.
    pub fn sizes(&self) -> &[usize] {
        match self {
            Self::Plain(desc) => desc.sizes(),
            Self::Quantized(desc) => desc.sizes(),
        }
    }

    /// The bytes of all its parts.
    pub fn allocated_bytes(&self) -> usize {
        match self {
            Self::Plain(desc) => desc.allocated_bytes(),
            Self::Quantized(desc) => desc.allocated_bytes(),
        }
    }
}

impl fmt::Display for Desc {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(desc) => desc.fmt(formatter),
            Self::Quantized(desc) => desc.fmt(formatter),
        }
    }
}

/// A tensor in host memory: bytes, and the descriptor that says what they are.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum HostTensor {
    /// A tensor of one type, packed or not.
    #[non_exhaustive]
    Plain {
        /// Its descriptor. Any strides can be written; what is read is row-major.
        desc: TensorDesc,
        /// The buffer that `desc` describes, little-endian.
        data: Vec<u8>,
    },
    /// A block-scaled tensor.
    #[non_exhaustive]
    Quantized {
        /// Its descriptor.
        desc: QuantizedDesc,
        /// The bytes of [`QuantizedDesc::data`].
        data: Vec<u8>,
        /// The bytes of [`QuantizedDesc::scales`].
        scales: Vec<u8>,
        /// The global scale, exactly if the format has one.
        global_scale: Option<GlobalScale>,
    },
}

impl HostTensor {
    /// A [`Plain`](Self::Plain) tensor. Its size is checked when it is written.
    pub fn plain(desc: TensorDesc, data: Vec<u8>) -> Self {
        Self::Plain { desc, data }
    }

    /// A [`Quantized`](Self::Quantized) tensor. Its parts are checked when it is written or uploaded.
    pub fn quantized(
        desc: QuantizedDesc,
        data: Vec<u8>,
        scales: Vec<u8>,
        global_scale: Option<GlobalScale>,
    ) -> Self {
        Self::Quantized { desc, data, scales, global_scale }
    }

    /// Its descriptor.
    pub fn desc(&self) -> Desc {
        match self {
            Self::Plain { desc, .. } => Desc::Plain(desc.clone()),
            Self::Quantized { desc, .. } => Desc::Quantized(desc.clone()),
        }
    }
}

impl fmt::Debug for HostTensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "HostTensor({})", self.desc())
    }
}

/// The global scale of an NVFP4 tensor.
///
/// Some files store it and others its reciprocal, and `1 / (1 / g)` is not always `g` in `f32`.
/// This holds both, so a tensor goes from one layout to another and back with the bits that it had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GlobalScale {
    pub(super) value: f32,
    pub(super) reciprocal: f32,
}

impl GlobalScale {
    /// The scale that multiplies every element by `value`.
    pub fn new(value: f32) -> Self {
        Self { value, reciprocal: value.recip() }
    }

    /// The scale that divides every element by `reciprocal`.
    pub fn from_reciprocal(reciprocal: f32) -> Self {
        Self { value: reciprocal.recip(), reciprocal }
    }

    /// Whether one of its two forms follows from the other, as it does for either constructor.
    pub(super) fn is_consistent(self) -> bool {
        self == Self::new(self.value) || self == Self::from_reciprocal(self.reciprocal)
    }

    /// What every element is multiplied by.
    pub fn value(self) -> f32 {
        self.value
    }

    /// What every element is divided by.
    pub fn reciprocal(self) -> f32 {
        self.reciprocal
    }
}
