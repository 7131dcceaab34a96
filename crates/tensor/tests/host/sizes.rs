//! The sizes of plain and block-scaled tensors.

use rstest::rstest;
use tensor::{BlockFormat, DType, QuantizedDesc, Result, TensorDesc};

use crate::assert_refused;

#[rstest]
#[case(DType::F32, 4.0, 32768, 20)]
#[case(DType::F16, 2.0, 16384, 10)]
#[case(DType::Float8, 1.0, 8192, 5)]
#[case(DType::Float4, 0.5, 4096, 3)]
#[case(DType::Float6, 0.75, 6144, 4)]
#[case(DType::BFloat6, 0.75, 6144, 4)]
fn bytes_follow_from_the_bits(
    #[case] dtype: DType,
    #[case] element_bytes: f64,
    #[case] matrix_bytes: usize,
    #[case] bytes_of_five: usize,
) -> Result<()> {
    assert_eq!(dtype.element_bytes(), element_bytes);
    for matrix in
        [TensorDesc::row_major(dtype, &[64, 128])?, TensorDesc::column_major(dtype, &[64, 128])?]
    {
        assert_eq!((matrix.elements(), matrix.allocated_elements()), (8192, 8192));
        assert_eq!(
            (matrix.allocated_bytes(), matrix.strict_bytes()?),
            (matrix_bytes, matrix_bytes)
        );
    }
    assert_eq!(TensorDesc::row_major(dtype, &[5])?.allocated_bytes(), bytes_of_five);
    Ok(())
}

#[test]
fn a_strict_size_needs_whole_containers() -> Result<()> {
    let strict =
        |dtype, len, offset| TensorDesc::strided(dtype, &[len], &[1], offset)?.strict_bytes();
    assert_eq!([strict(DType::Float6, 32, 32)?, strict(DType::Float6, 0, 1)?], [48, 0]);
    assert_refused(strict(DType::Float6, 36, 0), &["containers", "32"]);
    assert_refused(strict(DType::Float4, 5, 0), &["containers", "float4 [5]"]);
    assert_refused(strict(DType::Float4, 4, 1), &["offset (1)"]);
    Ok(())
}

#[test]
fn a_coordinate_has_a_bit_position() -> Result<()> {
    let desc = TensorDesc::row_major(DType::Float4, &[2, 512])?;
    assert_eq!([desc.bit_position(&[1, 0])?, desc.bit_position(&[0, 3])?], [256 * 8, 12]);
    assert_eq!(TensorDesc::column_major(DType::Float6, &[3, 5])?.bit_position(&[1, 2])?, 42);
    let huge = TensorDesc::row_major(DType::Float6, &[1 << 20, 1 << 20])?;
    assert_eq!(huge.bit_position(&[1 << 19, 1])?, (6 << 39) + 6);
    for outside in [&[2, 0][..], &[0], &[0, 0, 0], &[usize::MAX, 0]] {
        assert_refused(desc.bit_position(outside), &["not a coordinate"]);
    }
    Ok(())
}

#[test]
fn a_scalar_has_one_element_and_an_empty_tensor_none() -> Result<()> {
    let scalar = TensorDesc::row_major(DType::Float4, &[])?;
    assert_eq!((scalar.elements(), scalar.allocated_bytes(), scalar.bit_position(&[])?), (1, 1, 0));
    let empty = TensorDesc::strided(DType::F32, &[usize::MAX, 9, 0], &[usize::MAX, 1, 1], 7)?;
    assert_eq!((empty.elements(), empty.allocated_elements(), empty.allocated_bytes()), (0, 0, 0));
    assert!(empty.is_row_major() && !empty.may_overlap());
    Ok(())
}

#[test]
fn gaps_and_the_offset_are_allocated_and_repeats_are_not() -> Result<()> {
    let padded = TensorDesc::strided(DType::F16, &[3, 5], &[8, 1], 2)?;
    assert_eq!(
        (padded.span(), padded.allocated_elements(), padded.allocated_bytes()),
        (21, 23, 46)
    );
    let repeated = TensorDesc::row_major(DType::Float4, &[6])?.broadcast(&[1000, 6])?;
    assert_eq!((repeated.elements(), repeated.allocated_bytes()), (6000, 3));
    Ok(())
}

#[rstest]
#[case::elements(&[1 << 32, 1 << 32], &[0, 0], 0)]
#[case::span(&[3], &[1 << 63], 0)]
#[case::offset(&[2], &[1], usize::MAX)]
#[case::bits(&[1 << 62], &[1], 0)]
fn overflow_is_an_error(#[case] sizes: &[usize], #[case] strides: &[usize], #[case] offset: usize) {
    assert_refused(TensorDesc::strided(DType::Float4, sizes, strides, offset), &["overflow"]);
}

#[test]
fn derived_strides_that_overflow_are_an_error() -> Result<()> {
    assert_refused(TensorDesc::row_major(DType::U8, &[0, 1 << 40, 1 << 40]), &["overflow"]);
    assert_refused(TensorDesc::row_major(DType::U8, &[2, 2])?.pad(1, usize::MAX), &["overflow"]);
    assert_refused(QuantizedDesc::new(BlockFormat::Mxfp4, &[usize::MAX]), &["overflow"]);
    Ok(())
}

#[rstest]
#[case(BlockFormat::Mxfp4, &[32, 5760, 2880], [265_420_800, 16_588_800, 0])]
#[case(BlockFormat::Mxfp4, &[3, 33], [96, 6, 0])]
#[case(BlockFormat::Mxfp6E3m2, &[2, 5], [48, 2, 0])]
#[case(BlockFormat::Mxfp8E5m2, &[], [32, 1, 0])]
#[case(BlockFormat::Nvfp4, &[2, 17], [32, 4, 4])]
#[case(BlockFormat::Nvfp4, &[2, 0], [0, 0, 4])]
#[case(BlockFormat::Mxfp4, &[0, 64], [0, 0, 0])]
fn rows_are_padded_to_whole_blocks(
    #[case] format: BlockFormat,
    #[case] sizes: &[usize],
    #[case] bytes: [usize; 3],
) -> Result<()> {
    let desc = QuantizedDesc::new(format, sizes)?;
    let parts = [Some(desc.data()), Some(desc.scales()), desc.global_scale()];
    assert_eq!(parts.map(|part| part.map_or(0, TensorDesc::allocated_bytes)), bytes);
    assert_eq!((desc.sizes(), desc.allocated_bytes()), (sizes, bytes.iter().sum()));
    assert_eq!(desc.data().strict_bytes()?, bytes[0]);
    Ok(())
}

#[test]
fn the_values_of_a_padded_row_start_on_its_first_block() -> Result<()> {
    let desc = QuantizedDesc::new(BlockFormat::Mxfp6E2m3, &[2, 33])?;
    assert_eq!((desc.values().bit_position(&[1, 0])?, desc.values().padding(1)?), (48 * 8, 31));
    Ok(())
}

#[test]
fn a_type_that_no_file_can_name_is_refused() {
    assert_refused(TensorDesc::row_major(DType::U128, &[2]), &["u128", "64 bits"]);
    assert_refused(TensorDesc::strided(DType::I128, &[], &[], 0), &["i128"]);
}
