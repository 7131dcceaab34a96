//! The checkpoints of other tools.

use rstest::rstest;
use safetensors::Dtype::{self, F8_E4M3, F8_E8M0, F32, I32, U8};
use tensor::BlockFormat::{self, Mxfp4, Mxfp6E2m3, Mxfp8E4m3, Nvfp4};
use tensor::io::Layout::{self, CompressedTensors, GptOss, GptOssOriginal, ModelOpt, Native};
use tensor::io::{Desc, GlobalScale, Reader};

use super::{Entry, Result, Scratch, counting, entry, quantized, quarter};
use crate::assert_refused;

fn data(name: &str, dtype: Dtype, shape: &[usize]) -> Entry {
    entry(name, dtype, shape, counting(1, shape.iter().product::<usize>() * dtype.bitsize() / 8))
}

fn scales(name: &str, dtype: Dtype, shape: &[usize]) -> Entry {
    entry(name, dtype, shape, counting(100, shape.iter().product()))
}

fn number(name: &str, shape: &[usize], value: f32) -> Entry {
    entry(name, F32, shape, value.to_le_bytes().to_vec())
}

#[rstest]
#[case(GptOss, Mxfp4, &[2, 3, 2880], vec![
    data("w_blocks", U8, &[2, 3, 90, 16]),
    scales("w_scales", U8, &[2, 3, 90]),
])]
#[case(GptOssOriginal, Mxfp4, &[3, 32], vec![
    data("w.blocks", U8, &[3, 1, 16]),
    scales("w.scales", U8, &[3, 1]),
])]
#[case(ModelOpt, Mxfp4, &[3, 64], vec![data("w", U8, &[3, 32]), scales("w_scale", U8, &[3, 2])])]
#[case(ModelOpt, Mxfp8E4m3, &[3, 64], vec![
    data("w", F8_E4M3, &[3, 64]),
    scales("w_scale", U8, &[3, 2]),
])]
#[case(ModelOpt, Nvfp4, &[3, 64], vec![
    data("w", U8, &[3, 32]),
    scales("w_scale", F8_E4M3, &[3, 4]),
    number("w_scale_2", &[], 0.25),
])]
#[case(CompressedTensors, Mxfp4, &[3, 64], vec![
    data("w_packed", U8, &[3, 32]),
    scales("w_scale", U8, &[3, 2]),
])]
#[case(CompressedTensors, Nvfp4, &[3, 64], vec![
    number("w_global_scale", &[1], 4.0),
    data("w_packed", U8, &[3, 32]),
    scales("w_scale", F8_E4M3, &[3, 4]),
])]
fn each_layout_is_read_and_written(
    #[case] layout: Layout,
    #[case] format: BlockFormat,
    #[case] sizes: &[usize],
    #[case] entries: Vec<Entry>,
) -> Result {
    let tensor = quantized(format, sizes, quarter());
    let reader = Reader::open(&Scratch::with_entries(&entries).path)?;
    assert_eq!((reader.tensors().len(), reader.layout("w")?), (1, layout));
    assert_eq!(reader.read("w")?, tensor);
    assert_eq!(Scratch::with_tensor(&tensor, layout)?.entries(), entries);
    Ok(())
}

#[test]
fn mxfp8_is_the_same_in_modelopt_and_compressed_tensors() -> Result {
    let tensor = quantized(Mxfp8E4m3, &[3, 64], quarter());
    let written = |layout| Scratch::with_tensor(&tensor, layout).map(|file| file.bytes());
    assert_eq!(written(CompressedTensors)?, written(ModelOpt)?);
    Ok(())
}

#[test]
fn a_global_scale_keeps_its_bits_through_every_layout() -> Result {
    let lossy = 7f32;
    assert_ne!(lossy.recip().recip(), lossy);
    for scale in [GlobalScale::new(lossy), GlobalScale::from_reciprocal(lossy)] {
        let tensor = quantized(Nvfp4, &[2, 16], scale);
        for layout in [Native, ModelOpt, CompressedTensors] {
            let file = Scratch::with_tensor(&tensor, layout)?;
            assert_eq!(Reader::open(&file.path)?.read("w")?, tensor, "{layout}");
        }
    }
    Ok(())
}

#[test]
fn a_global_scale_that_another_program_changed_counts() -> Result {
    let tensor = quantized(Nvfp4, &[16], GlobalScale::from_reciprocal(7.0));
    let mut bytes = Scratch::with_tensor(&tensor, ModelOpt)?.bytes();
    let at = bytes.windows(4).position(|four| four == 7f32.recip().to_le_bytes()).unwrap();
    bytes[at..at + 4].copy_from_slice(&0.25f32.to_le_bytes());
    let reader = Reader::open(&Scratch::with_bytes(&bytes).path)?;
    assert_eq!(reader.read("w")?, quantized(Nvfp4, &[16], quarter()));
    Ok(())
}

#[test]
fn the_metadata_cannot_give_a_global_scale_another_value() -> Result {
    let tensor = quantized(Nvfp4, &[16], GlobalScale::new(7.0));
    let mut bytes = Scratch::with_tensor(&tensor, CompressedTensors)?.bytes();
    let [seven, thousand] = [7f32, 1000.0].map(|value| value.to_bits().to_string().into_bytes());
    let at = bytes.windows(seven.len()).position(|digits| digits == seven).unwrap();
    bytes[at..at + seven.len()].copy_from_slice(&thousand);
    let as_stored = quantized(Nvfp4, &[16], GlobalScale::from_reciprocal(7f32.recip()));
    assert_eq!(Reader::open(&Scratch::with_bytes(&bytes).path)?.read("w")?, as_stored);
    Ok(())
}

#[test]
fn the_parts_of_a_tensor_may_lie_in_different_shards() -> Result {
    let first = Scratch::with_entries(&[data("w_blocks", U8, &[3, 2, 16])]);
    let second = Scratch::with_entries(&[scales("w_scales", F8_E8M0, &[3, 2])]);
    let reader = Reader::open_shards([&first.path, &second.path])?;
    assert_eq!(reader.read("w")?, quantized(Mxfp4, &[3, 64], quarter()));
    assert_eq!(Reader::open(&first.path)?.desc("w_blocks")?.sizes(), [3, 2, 16]);
    assert_refused(Reader::open_shards([&first.path; 2]), &["\"w_blocks\"", "is also in"]);
    Ok(())
}

#[rstest]
#[case::fp8_by_channel(vec![data("w", F8_E4M3, &[3, 32]), data("w_scale", F32, &[3, 1])])]
#[case::fp8_by_tile(vec![data("w", F8_E4M3, &[128, 128]), data("w_scale", F8_E8M0, &[1, 1])])]
#[case::int4(vec![data("w_packed", I32, &[3, 4]), data("w_scale", F32, &[3, 1])])]
#[case::no_global_scale(vec![data("w", U8, &[3, 16]), data("w_scale", F8_E4M3, &[3, 2])])]
#[case::name_in_use(vec![
    data("w", F32, &[1]),
    data("w_blocks", U8, &[1, 16]),
    data("w_scales", U8, &[1]),
])]
fn other_uses_of_the_names_stay_plain(#[case] entries: Vec<Entry>) -> Result {
    let reader = Reader::open(&Scratch::with_entries(&entries).path)?;
    let plain = reader.tensors().filter(|(_, desc)| matches!(desc, Desc::Plain(_)));
    assert_eq!(plain.count(), entries.len());
    Ok(())
}

#[rstest]
#[case(vec![data("w_blocks", U8, &[3, 2, 16]), scales("w_scales", U8, &[3, 1])], "to be u8 [3, 2]")]
#[case(vec![data("w_blocks", U8, &[3, 2, 8]), scales("w_scales", U8, &[3, 2])], "not whole blocks")]
#[case(vec![
    data("w", U8, &[8]),
    scales("w_scale", F8_E4M3, &[1]),
    data("w_scale_2", F32, &[2]),
], "w_scale_2")]
fn parts_that_disagree_are_refused(#[case] entries: Vec<Entry>, #[case] cause: &str) -> Result {
    let file = Scratch::with_entries(&entries);
    assert_refused(Reader::open(&file.path), &["tensor \"w\"", cause, "open_raw"]);
    assert_eq!(Reader::open_raw(&file.path)?.tensors().len(), entries.len());
    Ok(())
}

#[test]
fn a_layout_refuses_what_it_cannot_express() {
    let write = |format, sizes: &[usize], layout| {
        Scratch::with_tensor(&quantized(format, sizes, quarter()), layout).map(drop)
    };
    assert_refused(write(Nvfp4, &[32], GptOss), &["\"w\"", "takes mxfp4, not nvfp4"]);
    assert_refused(write(Mxfp6E2m3, &[32], ModelOpt), &["not mxfp6_e2m3", "native"]);
    assert_refused(write(Nvfp4, &[2, 24], CompressedTensors), &["multiple of 16"]);
    assert_refused(write(Mxfp4, &[], GptOss), &["multiple of 32"]);
}
