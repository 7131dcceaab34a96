//! Serialized descriptors. Users have stored these samples: add to them, and never change them.

use serde_json::{Value, from_str, from_value, json, to_value};
use tensor::{BlockFormat, DType, GemmDesc, GemmOperand, QuantizedDesc, Result, TensorDesc};

use crate::assert_refused;
use crate::gemm::{bf16, weights};

const GEMM_V1: &str = include_str!("samples/gemm-v1.json");

#[test]
fn version_1_is_read_and_written() -> Result<()> {
    let a = GemmOperand::from(TensorDesc::strided(DType::Float8, &[2, 32], &[48, 1], 16)?);
    let gemm =
        GemmDesc::new(a.with_global_scale(), weights(BlockFormat::Mxfp4, &[3, 32]), bf16(&[2, 3]))?;
    let gemm = gemm.with_c(bf16(&[2, 3]))?.with_bias(bf16(&[3]))?;
    assert_eq!(from_str::<GemmDesc>(GEMM_V1).unwrap(), gemm);
    assert_eq!(to_value(gemm).unwrap(), from_str::<Value>(GEMM_V1).unwrap());

    let sample = json!({"version": 1, "format": "mxfp6_e3m2", "sizes": [3, 33]});
    let quantized = QuantizedDesc::new(BlockFormat::Mxfp6E3m2, &[3, 33])?;
    assert_eq!(to_value(&quantized).unwrap(), sample);
    assert_eq!(from_value::<QuantizedDesc>(sample).unwrap(), quantized);
    Ok(())
}

#[test]
fn the_names_of_types_stay() {
    let names = json!([
        "bool",
        "u8",
        "u16",
        "u32",
        "u64",
        "i8",
        "i16",
        "i32",
        "i64",
        "f16",
        "bf16",
        "f32",
        "f64",
        "float8",
        "bfloat8",
        "float8_fnuz",
        "bfloat8_fnuz",
        "e8m0",
        "float4",
        "float6",
        "bfloat6"
    ]);
    assert_eq!(to_value(DType::ALL).unwrap(), names);
    assert_eq!(from_value::<Vec<DType>>(names).unwrap(), DType::ALL);
}

#[test]
fn what_comes_in_is_validated() {
    let changed = |pointer: &str, value: Value| {
        let mut sample: Value = from_str(GEMM_V1).unwrap();
        *sample.pointer_mut(pointer).unwrap() = value;
        from_value::<GemmDesc>(sample)
    };
    assert_refused(changed("/version", json!(2)), &["version is 2", "upgrade"]);
    assert_refused(changed("/d/strides", json!([1])), &["one stride each"]);
    assert_refused(changed("/d/strides", json!([-3, 1])), &["-3"]);
    assert_refused(changed("/d/offset", json!(u64::MAX)), &["overflow"]);
    assert_refused(changed("/d/dtype", json!("float5")), &["\"float5\"", "float4"]);
    assert_refused(changed("/b/transposed", json!(false)), &["K differs"]);
    assert_refused(changed("/bias/sizes", json!([4])), &["the bias"]);
    assert_refused(from_str::<GemmDesc>(&GEMM_V1.replace("\"bias\"", "\"bais\"")), &["bais"]);
}
