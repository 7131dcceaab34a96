//! Descriptors: where elements lie and how many bytes they take. Nothing here needs a device.

mod blaslt;
mod gemm;
mod quantized;
mod reshape;
mod stored;
mod tensor;

pub(crate) use self::tensor::PerDim;
pub use blaslt::{BlasLt, BlasLtGemm, BlasLtMatrix};
pub use gemm::{GemmDesc, GemmOperand};
pub use quantized::QuantizedDesc;
#[cfg(feature = "safetensors")]
pub(crate) use stored::Version;
pub use tensor::TensorDesc;
