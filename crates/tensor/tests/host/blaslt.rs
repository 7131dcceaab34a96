//! The values for cuBLASLt and hipBLASLt.

use tensor::{
    BlasLt, BlasLtMatrix, BlockFormat, DType, GemmDesc, GemmOperand, QuantizedDesc, Result,
    TensorDesc,
};

use crate::assert_refused;
use crate::gemm::{bf16, weights};

/// The bit that cuBLASLt would touch for the element of `op(matrix)` at `[batch, row, column]`.
fn library_bit(matrix: BlasLtMatrix, [batch, row, column]: [usize; 3]) -> u64 {
    let [row, column] = if matrix.operation == 1 { [column, row] } else { [row, column] };
    let [batch, row, column] = [batch, row, column].map(|at| at as u64);
    assert!(row < matrix.rows && column < matrix.cols && matrix.rows <= matrix.ld.cast_unsigned());
    let index =
        batch * matrix.batch_stride.cast_unsigned() + column * matrix.ld.cast_unsigned() + row;
    matrix.offset_bytes as u64 * 8 + index * 16
}

/// A padded batch of two matrices that starts past the first of its buffer.
fn stored([rows, columns]: [usize; 2], is_row_major: bool) -> Result<TensorDesc> {
    let desc = if is_row_major {
        bf16(&[3, rows, columns]).pad(2, 8)?
    } else {
        bf16(&[3, columns, rows]).pad(2, 8)?.permute(&[0, 2, 1])?
    };
    desc.narrow(0, 1, 2)
}

#[test]
fn the_library_finds_every_element_in_every_order() -> Result<()> {
    let shapes = [[2, 3, 5], [1, 3, 5], [2, 1, 5], [2, 3, 1], [1, 1, 1]];
    for ([m, n, k], choices) in
        shapes.into_iter().flat_map(|shape| (0..32).map(move |bits| (shape, bits)))
    {
        let [a_rows, b_rows, d_rows, flips_a, flips_b] =
            [1, 2, 4, 8, 16].map(|bit| choices & bit != 0);
        let (a, b, d) = (stored([m, k], a_rows)?, stored([k, n], b_rows)?, stored([m, n], d_rows)?);
        let operand = |desc: &TensorDesc, flips| match flips {
            true => GemmOperand::from(desc.permute(&[0, 2, 1]).unwrap()).transpose(),
            false => desc.clone().into(),
        };
        let gemm = GemmDesc::new(operand(&a, flips_a), operand(&b, flips_b), d.clone())?;
        let call = gemm.blaslt(BlasLt::Cublas)?;
        let (their_a, their_b) =
            if call.swaps_operands { (call.b, call.a) } else { (call.a, call.b) };
        for (ours, theirs) in [(&a, their_a), (&b, their_b), (&d, call.c), (&d, call.d)] {
            assert_eq!(
                (theirs.rows * theirs.cols * 2, theirs.batch_count),
                (ours.elements() as u64, 2)
            );
            let [_, rows, columns] = *ours.sizes() else { unreachable!() };
            for at in 0..ours.elements() {
                let [batch, row, column] = [at / columns / rows, at / columns % rows, at % columns];
                let seen =
                    if call.swaps_operands { [batch, column, row] } else { [batch, row, column] };
                assert_eq!(library_bit(theirs, seen), ours.bit_position(&[batch, row, column])?);
            }
        }
    }
    Ok(())
}

#[test]
fn a_linear_layer_is_a_tn_product() -> Result<()> {
    let activations = QuantizedDesc::new(BlockFormat::Mxfp8E4m3, &[1, 2880])?;
    let gemm =
        GemmDesc::new(activations, weights(BlockFormat::Mxfp4, &[200, 2880]), bf16(&[1, 200]))?;
    let values = |of: BlasLtMatrix| {
        (of.data_type, of.rows, of.cols, of.ld, of.operation, of.scale_mode, of.scale_bytes)
    };
    let cublas = gemm.blaslt(BlasLt::Cublas)?;
    assert!(cublas.swaps_operands);
    assert_eq!(values(cublas.a), (33, 2880, 200, 2880, 1, Some(2), 256 * 92));
    assert_eq!(values(cublas.b), (28, 2880, 1, 2880, 0, Some(2), 128 * 92));
    assert_eq!(values(cublas.d), (14, 200, 1, 200, 0, None, 0));
    let hipblas = gemm.blaslt(BlasLt::Hipblas)?;
    assert_eq!(values(hipblas.a), (33, 2880, 200, 2880, 112, Some(2), 200 * 90));
    assert_eq!(values(hipblas.b), (28, 2880, 1, 2880, 111, Some(2), 90));
    Ok(())
}

#[test]
fn scale_modes_and_shared_matrices_are_passed_on() -> Result<()> {
    let a = GemmOperand::from(TensorDesc::row_major(DType::Float8Fnuz, &[3, 2, 32])?);
    let gemm = GemmDesc::new(
        a.with_global_scale(),
        weights(BlockFormat::Nvfp4, &[4, 32]),
        bf16(&[3, 2, 4]),
    )?;
    let call = gemm.blaslt(BlasLt::Hipblas)?;
    assert_eq!((call.a.scale_mode, call.a.batch_count, call.a.batch_stride), (Some(1), 3, 0));
    assert_eq!((call.b.data_type, call.b.scale_mode, call.b.scale_bytes), (1000, Some(0), 4));
    assert_refused(gemm.blaslt(BlasLt::Cublas), &["cuBLASLt cannot take A", "type"]);
    Ok(())
}

#[test]
fn what_a_library_cannot_express_is_refused() -> Result<()> {
    let with_a = |a: TensorDesc| GemmDesc::new(a, bf16(&[32, 3]), bf16(&[2, 3]));
    let strided = |dtype, strides, offset| {
        with_a(TensorDesc::strided(dtype, &[2, 32], strides, offset)?)?.blaslt(BlasLt::Hipblas)
    };
    assert_eq!(strided(DType::Float6, &[64, 1], 32)?.b.offset_bytes, 24);
    assert_refused(strided(DType::Float6, &[36, 1], 0), &["take A", "stride of dimension 0", "32"]);
    assert_refused(strided(DType::Float4, &[32, 1], 1), &["take A", "offset"]);
    assert_refused(strided(DType::BF16, &[64, 2], 0), &["take A", "stride of 1"]);
    let crossed =
        with_a(bf16(&[2, 32]))?.with_c(TensorDesc::column_major(DType::BF16, &[2, 3])?)?;
    assert_refused(crossed.blaslt(BlasLt::Cublas), &["take C", "dimension 1"]);
    let partial =
        GemmDesc::new(bf16(&[2, 40]), weights(BlockFormat::Mxfp4, &[3, 40]), bf16(&[2, 3]))?;
    assert_refused(partial.blaslt(BlasLt::Cublas), &["take B", "whole mxfp4 blocks"]);
    Ok(())
}
