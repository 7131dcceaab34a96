//! The extension module of the Python package, `warpwave._native`.
//!
//! - It names no framework. A [`Bridge`](bridge::Bridge) holds the Python functions that export a
//!   framework's arrays and, where it has them, give its stream and memory.
//! - Every array comes in through DLPack, and every call is one function of `tensor::ops`.
//! - Devices and streams are never dropped. That would wait for the GPU while the interpreter
//!   exits, and would lose the faults that queued work has yet to report.
//! - Work is queued without the GIL. An allocator may take it back while a stream is locked, so
//!   nothing here touches a stream while holding it.

mod arguments;
mod bridge;
mod call;
mod calls;
mod desc;
mod devices;
mod dlpack;
mod dtypes;
mod errors;
mod files;
mod in_flight;
mod lender;
mod linear;
mod quant;
mod warnings;

#[pyo3::pymodule(name = "_native", gil_used = true)]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        bridge::Bridge,
        desc::describe,
        devices::{empty_cache, forget_devices, own_stream, synchronize},
        dlpack::{Exported, retype, shape},
        files::{Reader, Writer},
        linear::prepared_bytes,
        quant::block_formats,
    };

    /// Each takes a bridge, and then the arguments of its operator in `torch.ops.warpwave`.
    #[pymodule]
    mod calls {
        #[pymodule_export]
        use crate::{
            calls::{
                amax, amin, argmax, argmin, argsort, bincount, cumsum, histc, kthvalue,
                masked_select, merge, nonzero, searchsorted, segment_reduce, segmented_sort, sort,
                sum, topk, unique, unique_consecutive,
            },
            linear::{linear, prepare_weight, restore_weight},
            quant::{dequantize, quantize},
        };
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::warnings::install();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
