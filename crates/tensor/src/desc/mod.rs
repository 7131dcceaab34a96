//! Descriptors: where elements lie and how many bytes they take. Nothing here needs a device.

mod quantized;
mod reshape;
mod stored;
mod tensor;

pub use quantized::QuantizedDesc;
pub use tensor::TensorDesc;
