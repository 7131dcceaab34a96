//! Linear layers on prepared weights, which Python holds as arrays of bytes.

use pyo3::prelude::*;
use smallvec::SmallVec;
use warpwave::tensor::{
    Allocate, Gemm, PreparedWeight, QuantizedDesc, TensorDesc, TensorView, ops,
};
use warpwave::{DType, Error, Result, Slice};

use crate::arguments::{Array, Results, Sizes};
use crate::bridge::Bridge;
use crate::call::{Outputs, run};
use crate::errors::value_error;
use crate::quant::{allocate_quantized, with_quantized};

/// The descriptor of a layer's weight, and the bytes of its prepared form.
fn describe(format: &str, shape: &[usize]) -> PyResult<(QuantizedDesc, usize)> {
    if shape.len() != 2 {
        return Err(value_error(format!(
            "the weight's shape is {shape:?}, but must be [out_features, in_features]"
        )));
    }
    let desc =
        QuantizedDesc::new(format.parse().map_err(value_error)?, shape).map_err(value_error)?;
    let bytes = PreparedWeight::bytes_needed(&desc).map_err(value_error)?;
    Ok((desc, bytes))
}

fn adopt<'a>(desc: QuantizedDesc, bytes: &TensorView<'a>) -> Result<PreparedWeight<Slice<'a>>> {
    if !bytes.desc().is_row_major() {
        return Err(Error::Invalid("the prepared weight has gaps; make it contiguous".into()));
    }
    PreparedWeight::from_bytes(desc, bytes.storage())
}

#[pyfunction]
pub(crate) fn prepared_bytes(format: &str, shape: Sizes) -> PyResult<usize> {
    Ok(describe(format, &shape)?.1)
}

#[pyfunction]
pub(crate) fn prepare_weight<'py>(
    bridge: &Bridge,
    data: &Array<'py>,
    scales: &Array<'py>,
    global_scale: Option<&Array<'py>>,
    format: &str,
    shape: Sizes,
) -> Results {
    let (desc, len) = describe(format, &shape)?;
    let arrays: SmallVec<[_; 3]> = [data, scales].into_iter().chain(global_scale).collect();
    run(bridge, &arrays, |parts, out| {
        with_quantized(desc, parts, |weight| {
            let mut bytes = out.allocate(DType::U8, &[len])?;
            weight.prepare_into(&mut bytes)?;
            Ok(bytes)
        })
    })
}

/// The data, the scales, and the global scale or `None`.
#[pyfunction]
pub(crate) fn restore_weight(
    bridge: &Bridge,
    weight: &Array<'_>,
    format: &str,
    shape: Sizes,
) -> Results {
    let (desc, _) = describe(format, &shape)?;
    run(bridge, &[weight], |bytes, out| {
        let prepared = adopt(desc.clone(), &bytes[0])?;
        let mut restored = allocate_quantized(desc, out)?;
        prepared.restore_into(&mut restored)?;
        Ok(Outputs::from(restored))
    })
}

#[pyfunction]
pub(crate) fn linear<'py>(
    bridge: &Bridge,
    x: &Array<'py>,
    weight: &Array<'py>,
    bias: Option<&Array<'py>>,
    format: &str,
    shape: Sizes,
) -> Results {
    let (desc, _) = describe(format, &shape)?;
    let (n, k) = (shape[0], shape[1]);
    let arrays: SmallVec<[_; 3]> = [x, weight].into_iter().chain(bias).collect();
    run(bridge, &arrays, |arrays, out| {
        let (x, weight, bias) = (&arrays[0], adopt(desc, &arrays[1])?, arrays.get(2));
        let leading = leading_sizes(x.desc(), k)?;
        let gemm = match bias {
            None => Gemm::new(),
            Some(bias) if bias.desc().sizes() == [n] => Gemm::new().bias(bias.clone()),
            Some(bias) => {
                let found = bias.desc();
                return Err(Error::Invalid(format!("the bias is {found}, but must be [{n}]")));
            }
        };
        let dtype = x.desc().dtype();
        let y_desc = TensorDesc::row_major(dtype, &[leading, &[n]].concat())?;
        let m = leading.iter().fold(1, |rows: usize, &size| rows.saturating_mul(size));

        // All rows as one matrix, so that the weight is read once.
        let copy;
        let rows = if let Ok(matrix) = x.desc().reshape(&[m, k]) {
            x.with_desc(matrix)?
        } else {
            copy = ops::contiguous(x, None, x.stream())?;
            copy.view().with_desc(copy.desc().reshape(&[m, k])?)?
        };
        let mut y = out.allocate(dtype, y_desc.sizes())?;
        gemm.run_into(&rows, &weight, &mut y, &y_desc.reshape(&[m, n])?)?;
        Ok(y)
    })
}

/// Checks `x`, and gives its sizes but the last.
fn leading_sizes(x: &TensorDesc, in_features: usize) -> Result<&[usize]> {
    if !matches!(x.dtype(), DType::BF16 | DType::F16) {
        let expected = "bf16 or f16; cast it to one of them";
        return Err(Error::wrong_type("the input", x.dtype(), expected));
    }
    match x.sizes() {
        [leading @ .., last] if *last == in_features => Ok(leading),
        _ => Err(Error::Invalid(format!(
            "the input is {x}, but its last size must be the weight's in_features, {in_features}"
        ))),
    }
}
