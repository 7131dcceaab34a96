//! The checks and counts of a matrix product.

use tensor::{BlockFormat, DType, GemmDesc, GemmOperand, QuantizedDesc, Result, TensorDesc};

use crate::assert_refused;

pub(crate) fn bf16(sizes: &[usize]) -> TensorDesc {
    TensorDesc::row_major(DType::BF16, sizes).unwrap()
}

/// Weights that are stored as N × K.
pub(crate) fn weights(format: BlockFormat, sizes: &[usize]) -> GemmOperand {
    GemmOperand::from(QuantizedDesc::new(format, sizes).unwrap()).transpose()
}

#[test]
fn a_batch_counts_its_flops_and_bytes() -> Result<()> {
    let (a, b) = (GemmOperand::from(bf16(&[5, 32, 2])), weights(BlockFormat::Nvfp4, &[3, 32]));
    let gemm = GemmDesc::new(a.transpose(), b, bf16(&[5, 2, 3]))?;
    let gemm = gemm.with_c(bf16(&[1, 2, 3]))?.with_bias(bf16(&[5, 3]))?;
    assert_eq!([gemm.batch(), gemm.m(), gemm.n(), gemm.k()], [5, 2, 3, 32]);
    assert_eq!(gemm.flops(), 1920);
    assert_eq!(gemm.allocated_bytes(), 640 + (48 + 6 + 4) + 12 + 60 + 30);
    Ok(())
}

#[test]
fn any_size_may_be_zero() -> Result<()> {
    for [m, n, k] in [[0, 3, 32], [2, 0, 32], [2, 3, 0]] {
        let gemm =
            GemmDesc::new(bf16(&[m, k]), weights(BlockFormat::Mxfp4, &[n, k]), bf16(&[m, n]))?;
        assert_eq!(gemm.flops(), 0);
    }
    Ok(())
}

#[test]
fn a_mismatch_names_operand_and_dimension() -> Result<()> {
    let new = |a, b, d| GemmDesc::new(bf16(a), bf16(b), bf16(d));
    assert_refused(new(&[2, 4], &[5, 3], &[2, 3]), &["K differs", "0 of B", "is 5", "1 of A"]);
    assert_refused(new(&[7, 4], &[4, 3], &[2, 3]), &["M differs", "0 of A", "0 of D"]);
    assert_refused(new(&[2, 4], &[4, 7], &[9, 2, 3]), &["N differs", "1 of B", "2 of D"]);
    assert_refused(new(&[2, 4], &[6, 4, 3], &[5, 2, 3]), &["batch", "0 of B", "is 6"]);
    assert_refused(new(&[4], &[4, 3], &[2, 3]), &["A is", "rank 2"]);
    assert_refused(new(&[2, 4], &[4, 3], &[]), &["D is", "rank 2"]);
    let gemm = new(&[2, 4], &[4, 3], &[2, 3])?;
    assert_refused(gemm.clone().with_c(bf16(&[3, 3])), &["M differs", "0 of C"]);
    assert_refused(gemm.clone().with_c(bf16(&[2, 2])), &["N differs", "1 of C"]);
    assert_refused(gemm.clone().with_bias(bf16(&[2])), &["N differs", "0 of the bias"]);
    assert_refused(gemm.with_c(TensorDesc::row_major(DType::Bool, &[2, 3])?), &["C has type bool"]);
    Ok(())
}

#[test]
fn scales_must_match_their_matrix() -> Result<()> {
    let scaled = |element, scales: TensorDesc| {
        let b = GemmOperand::from(TensorDesc::column_major(element, &[2880, 8])?);
        GemmDesc::new(
            bf16(&[1, 2880]),
            b.with_block_scales(BlockFormat::Mxfp4, scales),
            bf16(&[1, 8]),
        )
    };
    let scales = |dtype, sizes| TensorDesc::column_major(dtype, sizes).unwrap();
    let padded = scales(DType::E8M0, &[90, 8]).pad(0, 4)?;
    assert_eq!(scaled(DType::Float4, padded.clone())?.b().block_scales().unwrap().1, &padded);
    assert_refused(scaled(DType::Float6, padded), &["B has type float6", "float4"]);
    assert_refused(
        scaled(DType::Float4, scales(DType::Float8, &[90, 8])),
        &["tensor of B", "e8m0"],
    );
    let words = ["scale tensor of B", "wrong in dimension 0", "[90, 8]"];
    assert_refused(scaled(DType::Float4, scales(DType::E8M0, &[92, 8])), &words);
    assert_refused(scaled(DType::Float4, scales(DType::E8M0, &[90])), &["wrong in dimension 1"]);
    Ok(())
}

#[test]
fn blocks_must_run_along_k() {
    let untransposed = weights(BlockFormat::Mxfp4, &[64, 64]).transpose();
    assert_refused(GemmDesc::new(bf16(&[1, 64]), untransposed, bf16(&[1, 64])), &["along K"]);
}

#[test]
fn overlapping_results_and_overflow_are_refused() -> Result<()> {
    let repeated = bf16(&[3]).broadcast(&[2, 3])?;
    assert_refused(GemmDesc::new(bf16(&[2, 4]), bf16(&[4, 3]), repeated), &["D is", "overlap"]);
    let huge = bf16(&[1 << 21, 1 << 21]);
    assert_refused(GemmDesc::new(huge.clone(), huge.clone(), huge), &["overflow"]);
    Ok(())
}
