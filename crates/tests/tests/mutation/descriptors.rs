//! A descriptor's JSON is refused, or gives one that can be used and stored again.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use warpwave::tensor::BlockFormat::{self, Mxfp4, Nvfp4};
use warpwave::tensor::{BlasLt, DType, GemmDesc, GemmOperand, QuantizedDesc, Result, TensorDesc};

use crate::{accepted_share, assert_mixed};

fn check_mutants<Desc>(samples: &[Desc], check: fn(&Desc))
where
    Desc: Serialize + DeserializeOwned + PartialEq + Debug + 'static,
{
    let samples = samples.iter().map(|sample| serde_json::to_vec(sample).unwrap()).collect();
    assert_mixed(accepted_share(3000, samples, move |_, json, _| {
        let Ok(desc) = serde_json::from_slice::<Desc>(json) else { return false };
        let stored = serde_json::to_vec(&desc).unwrap();
        assert_eq!(serde_json::from_slice::<Desc>(&stored).unwrap(), desc);
        check(&desc);
        true
    }));
}

/// Its last element lies in its bytes. Tests are built with checks for overflow, so the other calls
/// need only return.
fn check_tensor(desc: &TensorDesc) {
    if !desc.is_empty() {
        let last: Vec<_> = desc.sizes().iter().map(|size| size - 1).collect();
        let end = desc.bit_position(&last).unwrap() + u64::from(desc.dtype().bits());
        assert_eq!(end.div_ceil(8), desc.allocated_bytes() as u64);
    }
    assert_eq!(desc.coalesce().unwrap().elements(), desc.elements());
    let _ = (desc.to_string(), desc.strict_bytes(), desc.may_overlap(), desc.is_column_major());
    let _ = (desc.reshape(&[desc.elements()]), desc.collapse(0..desc.rank()));
    for (dim, &size) in desc.sizes().iter().enumerate().take(4) {
        let _ = (desc.pad(dim, 32), desc.padding(dim), desc.narrow(dim, size / 2, size / 2));
    }
}

#[test]
fn of_tensors() -> Result<()> {
    let samples = [
        TensorDesc::row_major(DType::BF16, &[2, 3, 4])?,
        TensorDesc::row_major(DType::U64, &[])?,
        TensorDesc::strided(DType::Float6, &[5, 1, 30], &[32, 7, 1], 16)?,
        TensorDesc::strided(DType::Float4, &[6, 0, 8], &[0, 9, 10], 11)?,
    ];
    check_mutants(&samples, check_tensor);
    Ok(())
}

#[test]
fn of_quantized_tensors() -> Result<()> {
    let shapes: [&[usize]; 3] = [&[3, 33], &[], &[4, 0, 64]];
    let formats = BlockFormat::ALL.iter().zip(shapes.into_iter().cycle());
    let samples = formats.map(|(&format, sizes)| QuantizedDesc::new(format, sizes));
    check_mutants(&samples.collect::<Result<Vec<_>>>()?, |desc| {
        [desc.values(), desc.data(), desc.scales()].into_iter().for_each(check_tensor);
        assert_eq!(desc.data().elements(), desc.scales().elements() * desc.format().block_len());
        assert!(desc.values().allocated_bytes() <= desc.allocated_bytes());
    });
    Ok(())
}

#[test]
fn of_products() -> Result<()> {
    let dense = |sizes: &[usize]| TensorDesc::row_major(DType::BF16, sizes);
    let weight = |format, sizes: &[usize]| {
        QuantizedDesc::new(format, sizes).map(|desc| GemmOperand::from(desc).transpose())
    };
    let plain = GemmDesc::new(dense(&[5, 7])?, dense(&[7, 9])?, dense(&[5, 9])?)?;
    let samples = [
        plain.with_c(dense(&[5, 9])?)?.with_bias(dense(&[9])?)?,
        GemmDesc::new(dense(&[3, 5, 64])?, weight(Mxfp4, &[3, 6, 64])?, dense(&[3, 5, 6])?)?,
        GemmDesc::new(dense(&[0, 32])?, weight(Nvfp4, &[7, 32])?, dense(&[0, 7])?)?,
    ];
    check_mutants(&samples, |gemm| {
        [gemm.a().matrix(), gemm.b().matrix(), gemm.d()].into_iter().for_each(check_tensor);
        let factors = [2, gemm.batch(), gemm.m(), gemm.n(), gemm.k()].map(|size| size as u64);
        assert_eq!(gemm.flops(), factors.into_iter().fold(1, u64::saturating_mul));
        assert!(gemm.allocated_bytes() >= gemm.d().allocated_bytes());
        let _ = [BlasLt::Cublas, BlasLt::Hipblas].map(|library| gemm.blaslt(library));
    });
    Ok(())
}
