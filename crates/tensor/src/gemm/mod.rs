//! Products of `f16` or `bf16` activations and block-scaled weights.
//!
//! - A weight is repacked once, into the order in which matrix instructions want its bits. All
//!   kernels read that one layout, which `layout.cuh` defines, and decode it on the chip.
//! - `tuning` picks a kernel and cuts the work, from the target and the sizes alone.
//! - The matrix kernels decode with a few bit operations, which is exact for all but extreme scales
//!   and special codes. The preparation notes the rows where it is not, and the kernels then work
//!   those out from the dequantized values. So the host never needs to know.

mod call;
mod kernels;
mod launch;
mod layout;
mod prepared;
mod repack;
mod tuning;

pub use call::Gemm;
pub use prepared::PreparedWeight;
