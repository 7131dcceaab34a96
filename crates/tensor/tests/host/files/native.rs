//! Our own tensors.

use safetensors::{Dtype, SafeTensors};
use tensor::io::{GlobalScale, HostTensor, Layout, Reader, Writer};
use tensor::{BlockFormat, DType, TensorDesc};

use super::{Result, Scratch, counting, entry, plain, quantized, quarter};
use crate::assert_refused;

const SHAPES: [&[usize]; 6] = [&[], &[5], &[0, 3], &[3, 0], &[2, 64], &[2, 3, 33]];

#[test]
fn every_type_format_and_shape_reads_back_and_opens_in_the_library() -> Result {
    let mut tensors = Vec::new();
    for sizes in SHAPES {
        tensors.extend(BlockFormat::ALL.iter().map(|&format| quantized(format, sizes, quarter())));
        for &dtype in DType::ALL {
            let mut data = counting(1, TensorDesc::row_major(dtype, sizes)?.allocated_bytes());
            // The unused bits of the last byte must be zero.
            data.last_mut().into_iter().for_each(|last| *last = 1);
            tensors.push(plain(dtype, sizes, data));
        }
    }
    let file = Scratch::new();
    let mut writer = Writer::create(&file.path)?;
    for tensor in &tensors {
        writer.write(&tensor.desc().to_string(), tensor)?;
    }
    writer.finish()?;

    let reader = Reader::open(&file.path)?;
    assert_eq!(reader.tensors().len(), tensors.len());
    for tensor in &tensors {
        let name = tensor.desc().to_string();
        assert_eq!((reader.desc(&name)?, &reader.read(&name)?), (&tensor.desc(), tensor));
    }
    let bytes = file.bytes();
    for (name, view) in SafeTensors::deserialize(&bytes).unwrap().iter() {
        let position = view.data().as_ptr().addr() - bytes.as_ptr().addr();
        assert!(
            position.is_multiple_of(view.dtype().bitsize().div_ceil(8)),
            "{name} is misaligned"
        );
    }
    Ok(())
}

#[test]
fn small_floats_have_their_safetensors_types() -> Result {
    for (ours, theirs) in [
        (DType::Float4, Dtype::F4),
        (DType::Float6, Dtype::F6_E2M3),
        (DType::BFloat6, Dtype::F6_E3M2),
        (DType::Float8, Dtype::F8_E4M3),
        (DType::BFloat8, Dtype::F8_E5M2),
        (DType::Float8Fnuz, Dtype::F8_E4M3FNUZ),
        (DType::BFloat8Fnuz, Dtype::F8_E5M2FNUZ),
        (DType::E8M0, Dtype::F8_E8M0),
    ] {
        let data = counting(1, theirs.bitsize());
        let file = Scratch::with_tensor(&plain(ours, &[2, 4], data.clone()), Layout::Native)?;
        assert_eq!(file.entries(), [entry("w", theirs, &[2, 4], data)]);
    }
    Ok(())
}

#[test]
fn a_strided_tensor_is_written_row_major() -> Result {
    let written = |dtype, sizes: &[usize], strides: &[usize], offset, data: &[u8]| -> Result<_> {
        let desc = TensorDesc::strided(dtype, sizes, strides, offset)?;
        let tensor = HostTensor::plain(desc, data.to_vec());
        Ok(Scratch::with_tensor(&tensor, Layout::Native)?.entries().remove(0).3)
    };
    let one_to_nine = [0x21, 0x43, 0x65, 0x87, 0x09];
    assert_eq!(written(DType::Float4, &[2, 3], &[1, 2], 0, &one_to_nine)?, [0x31, 0x25, 0x64]);
    assert_eq!(written(DType::Float4, &[2, 3], &[4, 1], 0, &one_to_nine)?, [0x21, 0x53, 0x76]);
    assert_eq!(written(DType::Float4, &[3], &[1], 0, &one_to_nine)?, [0x21, 0x03]);
    assert_eq!(written(DType::Float6, &[2], &[1], 3, &[0x81, 0x30, 0x10, 0x05])?, [0x44, 0x01]);
    assert_eq!(
        written(DType::U16, &[2, 2], &[0, 2], 1, &counting(0, 8))?,
        [2, 3, 6, 7, 2, 3, 6, 7]
    );
    Ok(())
}

/// Users have files like this one, so it must open in every release. Never change it.
#[test]
fn version_1_is_read_and_written() -> Result {
    let sample = include_bytes!("../samples/native-v1.safetensors");
    let tensors = [
        ("bias", plain(DType::F32, &[1], 1.5f32.to_le_bytes().to_vec())),
        ("mx", quantized(BlockFormat::Mxfp6E2m3, &[1, 33], quarter())),
        ("nv", quantized(BlockFormat::Nvfp4, &[2, 16], GlobalScale::from_reciprocal(7.0))),
        ("odd", plain(DType::Float6, &[5], vec![0x81, 0x30, 0x10, 0x05])),
    ];
    let (old, new) = (Scratch::with_bytes(sample), Scratch::new());
    let mut writer = Writer::create(&new.path)?;
    writer.add_metadata([("format", "pt")])?;
    tensors.iter().try_for_each(|(name, tensor)| writer.write(name, tensor))?;
    writer.finish()?;
    assert_eq!(new.bytes(), sample);

    let reader = Reader::open(&old.path)?;
    assert_eq!(Vec::from_iter(reader.metadata().clone()), [("format".into(), "pt".into())]);
    for (name, tensor) in tensors {
        assert_eq!(reader.read(name)?, tensor);
    }
    assert_refused(reader.read("nv.data"), &["no tensor \"nv.data\""]);
    Ok(())
}

#[test]
fn a_refused_tensor_leaves_the_writer_usable() -> Result {
    let file = Scratch::new();
    let mut writer = Writer::create(&file.path)?;
    let (byte, good) =
        (plain(DType::U8, &[], vec![7]), quantized(BlockFormat::Nvfp4, &[16], quarter()));
    let HostTensor::Quantized { desc, data, .. } = good.clone() else { unreachable!() };
    let bad = |scales, global_scale| {
        HostTensor::quantized(desc.clone(), data.clone(), scales, global_scale)
    };
    writer.write("a.scales", &byte)?;
    assert_refused(writer.write("a.scales", &byte), &["\"a.scales\" is taken"]);
    assert_refused(writer.write("a", &good), &["write \"a\"", "\"a.scales\" is taken"]);
    assert_refused(writer.write("__metadata__", &byte), &["taken"]);
    assert_refused(writer.write("w", &plain(DType::F32, &[2], vec![0])), &["\"w\"", "8 bytes"]);
    assert_refused(writer.write("w", &bad(vec![1], None)), &["needs a global scale"]);
    assert_refused(writer.write("w", &bad(vec![1, 2], Some(quarter()))), &["\"w.scales\""]);
    assert_refused(writer.add_metadata([("warpwave", "{}")]), &["reserved"]);
    writer.write("w", &good)?;
    assert_refused(writer.write("w", &byte), &["\"w\" is taken"]);
    writer.finish()?;
    assert_eq!((file.entries().len(), Reader::open(&file.path)?.read("w")?), (4, good));
    Ok(())
}

#[test]
fn a_file_may_hold_no_tensors() -> Result {
    let file = Scratch::new();
    Writer::create(&file.path)?.finish()?;
    assert_eq!((file.entries().len(), Reader::open(&file.path)?.tensors().len()), (0, 0));
    Ok(())
}
