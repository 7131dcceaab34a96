//! The block-scaled formats.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use smallvec::{SmallVec, smallvec};
use warpwave::tensor::{
    Allocate, BlockFormat, Quantize, QuantizedDesc, QuantizedTensor, TensorDesc, TensorView, ops,
};
use warpwave::{DType, Result, Slice};

use crate::arguments::{Array, Results, Sizes};
use crate::bridge::Bridge;
use crate::call::{Call, Output, Outputs, run};
use crate::dlpack::PerDim;
use crate::dtypes::DTypeArgument;
use crate::errors::{exception, value_error};

/// For each format: the bits of an element, the length of a block, and if it has a global scale.
#[pyfunction]
pub(crate) fn block_formats() -> BTreeMap<&'static str, (u32, usize, bool)> {
    let facts = |format: &BlockFormat| {
        (format.name(), (format.element().bits(), format.block_len(), format.has_global_scale()))
    };
    BlockFormat::ALL.iter().map(facts).collect()
}

/// The sizes of a row-major tensor as an array of bytes. It is flat if rows do not end on a byte.
pub(crate) fn byte_sizes(desc: &TensorDesc) -> PerDim {
    let bits = desc.dtype().bits() as usize;
    match desc.sizes().split_last() {
        Some((last, outer)) if last.saturating_mul(bits).is_multiple_of(8) => {
            outer.iter().copied().chain([last * bits / 8]).collect()
        }
        _ => smallvec![desc.allocated_bytes()],
    }
}

/// The data, the scales, and the global scale or `None`.
#[pyfunction]
pub(crate) fn quantize(
    bridge: &Bridge,
    input: &Array<'_>,
    format: &str,
    scale_rule: &str,
) -> Results {
    let format = format.parse().map_err(value_error)?;
    let quantize = Quantize::new(format).scale_rule(scale_rule.parse().map_err(value_error)?);
    run(bridge, &[input], |x, out| {
        let desc = QuantizedDesc::new(format, x[0].desc().sizes())?;
        let mut quantized = allocate_quantized(desc, out)?;
        quantize.run_into(&x[0], &mut quantized)?;
        Ok(Outputs::from(quantized))
    })
}

/// A result whose parts are yet to be written.
pub(crate) fn allocate_quantized(
    desc: QuantizedDesc,
    out: &Call<'_>,
) -> Result<QuantizedTensor<Output>> {
    let (data, scales, global_scale) = out.allocating(|| {
        let data = out.allocate(DType::U8, &byte_sizes(desc.data()))?;
        let scales = out.allocate(DType::U8, desc.scales().sizes())?;
        let global_scale = desc.global_scale().map(|_| out.allocate(DType::F32, &[]));
        Ok((data, scales, global_scale.transpose()?))
    })?;
    QuantizedTensor::from_parts(desc, data, scales, global_scale)
}

impl From<QuantizedTensor<Output>> for Outputs {
    fn from(quantized: QuantizedTensor<Output>) -> Self {
        let (_, data, scales, global_scale) = quantized.into_parts();
        Self(smallvec![Some(data), Some(scales), global_scale])
    }
}

/// Calls `work` with the tensor whose data, scales and any global scale are `parts`.
pub(crate) fn with_quantized<R>(
    desc: QuantizedDesc,
    parts: &[TensorView<'_>],
    work: impl FnOnce(QuantizedTensor<Slice<'_>>) -> Result<R>,
) -> Result<R> {
    let mut copies = Vec::new();
    for (at, part) in parts.iter().enumerate().filter(|(_, part)| !part.desc().is_row_major()) {
        copies.push((at, ops::contiguous(part, None, part.stream())?));
    }
    let slice = |at: usize| {
        let copy = copies.iter().find(|copy| copy.0 == at);
        copy.map_or(parts[at].storage(), |(_, copy)| copy.view().storage())
    };
    work(QuantizedTensor::from_parts(
        desc,
        slice(0),
        slice(1),
        (parts.len() > 2).then(|| slice(2)),
    )?)
}

#[pyfunction]
pub(crate) fn dequantize<'py>(
    bridge: &Bridge,
    data: &Array<'py>,
    scales: &Array<'py>,
    global_scale: Option<&Array<'py>>,
    format: &str,
    shape: Sizes,
    dtype: Option<DTypeArgument>,
) -> Results {
    let desc =
        QuantizedDesc::new(format.parse().map_err(value_error)?, &shape).map_err(exception)?;
    let arrays: SmallVec<[_; 3]> = [data, scales].into_iter().chain(global_scale).collect();
    run(bridge, &arrays, |parts, out| {
        with_quantized(desc, parts, |quantized| {
            let mut values = out.allocate(dtype.map_or(DType::F32, |dtype| dtype.0), &shape)?;
            quantized.dequantize_into(&mut values)?;
            Ok(values)
        })
    })
}
