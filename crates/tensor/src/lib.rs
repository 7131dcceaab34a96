//! Tensors of packed, low-precision floats: their descriptors, their values and their files.
//!
//! - Packed data is bytes plus a descriptor. Sizes, strides and offsets always count elements, and
//!   become bits through [`DType::bits`] alone.
//! - A descriptor is checked when it is made or deserialized, so asking for its sizes cannot fail.
//!   It needs no device.
//! - The scalar types and [`BlockFormat`] define every conversion. Kernels match them bit for bit.
//! - [`quantize`] and [`pack`] take a [`TensorView`] with any strides. Like their inverses, they
//!   only queue work, can be captured, and check, compile and allocate before they write anything.
//! - [`Gemm`] multiplies activations by a block-scaled weight, without expanding it in memory.
//! - [`ops`] has sorts, reductions and their kin along any dimension, as PyTorch defines them.
//!
//! ```
//! use warpwave::tensor::{DType, Float4, TensorDesc};
//!
//! let weights = TensorDesc::row_major(DType::Float4, &[64, 128])?;
//! assert_eq!(weights.allocated_bytes(), 4096);
//! assert_eq!(Float4::from_f32(2.7).to_f32(), 3.0);
//! # Ok::<(), warpwave::Error>(())
//! ```

mod desc;
mod formats;
mod gemm;
#[cfg(feature = "safetensors")]
pub mod io;
pub mod ops;
mod quant;
mod view;

pub use desc::{
    BlasLt, BlasLtGemm, BlasLtMatrix, GemmDesc, GemmOperand, QuantizedDesc, TensorDesc,
};
pub use formats::{
    BFloat6, BFloat8, BFloat8Fnuz, BlockFormat, E8M0, Float4, Float6, Float8, Float8Fnuz, ScaleRule,
};
pub use gemm::{Gemm, PreparedWeight};
#[doc(no_inline)]
pub use gpu_core::{DType, Error, Result};
pub use ops::allocate::{Allocate, Tensor};
pub use quant::{Quantize, QuantizedTensor, pack, pack_into, quantize, unpack, unpack_into};
pub use view::TensorView;
