//! The values of small floats and of block-scaled tensors, one at a time.

mod arithmetic;
mod block;
mod encoding;
mod names;
mod scalar;
mod traits;

pub use block::{BlockFormat, ScaleRule};
#[cfg(feature = "safetensors")]
pub(crate) use names::named_enum;
pub use scalar::{BFloat6, BFloat8, BFloat8Fnuz, E8M0, Float4, Float6, Float8, Float8Fnuz};
