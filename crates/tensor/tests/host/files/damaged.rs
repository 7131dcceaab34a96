//! Files that are cut off, that lie, or that are something else.

use rstest::rstest;
use serde_json::{Value, json};
use tensor::io::{Error, Layout, Reader};
use tensor::{BlockFormat, DType};

use super::{Result, Scratch, plain, quantized, quarter};
use crate::assert_refused;

fn open(bytes: &[u8]) -> Result<Reader> {
    Reader::open(&Scratch::with_bytes(bytes).path)
}

fn file_of(header: &str, data_len: usize) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; data_len]].concat()
}

fn info(dtype: &str, shape: &[u64], offsets: [u64; 2]) -> Value {
    json!({"dtype": dtype, "shape": shape, "data_offsets": offsets})
}

#[rstest]
#[case(info("F4", &[700_000_000], [0, 1]), "takes 350000000 bytes")]
#[case(info("F4", &[700_000_000], [0, 350_000_000]), "cut off")]
#[case(info("U8", &[1 << 40, 1 << 40], [0, 1]), "overflow")]
#[case(info("U8", &[1], [1, 0]), "1..0")]
#[case(info("U8", &[1], [u64::MAX - 1, u64::MAX]), "gap")]
#[case(info("F6_E2M3", &[1], [0, 1]), "whole bytes")]
#[case(info("C64", &[0], [0, 0]), "C64")]
#[case(info("F7", &[1], [0, 1]), "F7")]
#[case(json!({"dtype": "U8", "shape": [-1], "data_offsets": [0, 1]}), "-1")]
#[case(json!({"dtype": "U8", "shape": [1]}), "data_offsets")]
fn a_lie_names_its_tensor(#[case] info: Value, #[case] cause: &str) {
    let outcome = open(&file_of(&json!({"liar": info}).to_string(), 1));
    assert!(matches!(&outcome, Err(Error::Tensor { name, .. }) if name == "liar"), "{outcome:?}");
    assert_refused(outcome, &["\"liar\"", "model.safetensors", cause]);
}

#[test]
fn entries_must_cover_the_data_once() {
    let twice = json!({"a": info("U8", &[2], [0, 2]), "b": info("U8", &[2], [1, 3])});
    assert_refused(open(&file_of(&twice.to_string(), 3)), &["\"b\"", "overlaps"]);
    assert_refused(open(&file_of("{}", 3)), &["last 3 bytes"]);
    assert_refused(open(&file_of("{\"a\":", 0)), &["not valid JSON"]);
    assert_refused(open(&file_of("{\"__metadata__\":{\"a\":1}}", 0)), &["metadata"]);
}

#[rstest]
#[case(json!({"version": 2, "future": 1}), "upgrade")]
#[case(
    json!({"version": 1, "packed": {"w": {"dtype": "float4", "sizes": [700_000_000]}}}),
    "tensor \"w\""
)]
#[case(json!({"version": 1, "quantized": {"v": {"format": "mxfp4", "sizes": [32]}}}), "\"v.data\"")]
#[case(
    json!({"version": 1, "quantized": {"v": {"format": "mxfp4", "sizes": [u64::MAX]}}}),
    "overflow"
)]
fn our_own_metadata_is_not_trusted(#[case] manifest: Value, #[case] cause: &str) {
    let metadata = json!({"warpwave": manifest.to_string()});
    let header = json!({"__metadata__": metadata, "w": info("U8", &[1], [0, 1])});
    assert_refused(open(&file_of(&header.to_string(), 1)), &[cause]);
}

#[test]
fn a_file_cut_anywhere_is_refused() -> Result {
    let tensor = quantized(BlockFormat::Nvfp4, &[16], quarter());
    let bytes = Scratch::with_tensor(&tensor, Layout::Native)?.bytes();
    let data_start = bytes.len() - tensor.desc().allocated_bytes();
    for len in 0..bytes.len() {
        let words: &[_] = match len {
            ..8 => &["not a safetensors file"],
            _ if len < data_start => &["header", "cut off"],
            _ => &["tensor \"w.", "cut off"],
        };
        assert_refused(open(&bytes[..len]), words);
    }
    Ok(())
}

#[test]
fn a_file_that_shrinks_while_it_is_open_is_an_error() -> Result {
    let file = Scratch::with_tensor(&plain(DType::U8, &[4], vec![0; 4]), Layout::Native)?;
    let reader = Reader::open(&file.path)?;
    std::fs::write(&file.path, b"").unwrap();
    assert_refused(reader.read("w"), &["\"w\"", "shrunk"]);
    Ok(())
}

#[rstest]
#[case(b"", "empty")]
#[case(
    b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 548105171\n",
    "git lfs pull"
)]
#[case(b"PK\x03\x04\x00\x00\x08\x08\x00\x00archive/data.pkl", "zip")]
#[case(b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "pickle")]
#[case(b"\n<!DOCTYPE html><title>404</title>", "HTML")]
#[case(b"{\"metadata\": {\"total_size\": 9}, \"weight_map\": {}}", "sharded")]
#[case(b"{\"error\": \"Entry not found\"}", "JSON")]
#[case(b"GGUF\x03\x00\x00\x00\x01", "GGUF")]
#[case(b"\x1f\x8b\x08\x00", "gzip")]
#[case(&[0; 64], "zeros")]
#[case(b"\xff\xff\xff\xff\xff\xff\xff\xff{}", "length")]
fn another_kind_of_file_is_named(#[case] bytes: &[u8], #[case] cause: &str) {
    assert_refused(open(bytes), &["model.safetensors is not a safetensors file", cause]);
}

#[rstest]
fn a_length_that_starts_like_another_kind_is_fine(
    #[values(0x3C, 0x7B, 0x0280, 0x8B1F)] len: usize,
) {
    assert_eq!(open(&file_of(&format!("{:len$}", "{}"), 0)).unwrap().tensors().len(), 0);
}

#[test]
fn a_folder_and_a_missing_file_are_named() {
    let scratch = Scratch::new();
    assert_refused(Reader::open(scratch.folder.path()), &["it is a folder"]);
    assert_refused(Reader::open(&scratch.path), &["cannot open", "model.safetensors"]);
}
