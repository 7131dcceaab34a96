//! Conversions on the device, between `f32`, `f16` or `bf16` and the small floats.
//!
//! One kernel encodes and one decodes; a plain cast is a block format without scales. Each has a
//! path for dense, aligned tensors, and a general one that follows any strides and padding.

mod kernels;
mod pack;
mod quantize;
mod quantized;
#[cfg(feature = "safetensors")]
mod transfer;
mod tuning;
mod walk;

pub(crate) use kernels::{Coding, SOURCES};
pub use pack::{pack, pack_into, unpack, unpack_into};
pub use quantize::{Quantize, quantize};
pub use quantized::QuantizedTensor;
