//! Graphs, refusals, failures and files.

use warpwave::tensor::io::{GlobalScale, HostTensor, Layout, Reader, Writer};

use super::reference::*;
use crate::support::probe::Probe;
use crate::support::*;

const DTYPE: DType = DType::BF16;

#[apply(every_device)]
fn a_graph_replays_on_new_values(device: Device) {
    let (stream, sizes, small) = (device.stream().unwrap(), [OVER_A_TILE], SMALL_FLOATS[1]);
    let mut input = Buffer::<Dyn>::new(&stream, DTYPE, OVER_A_TILE, MemoryKind::Device).unwrap();
    let formats = [BlockFormat::Mxfp4, BlockFormat::Nvfp4];
    let record = || {
        let view = TensorView::row_major(input.as_slice(), &sizes)?;
        let mut results = Vec::new();
        for format in formats {
            let quantized = quantize(&view, format)?;
            results.push((quantized.dequantize(DTYPE)?, quantized));
        }
        let bytes = pack(&view, small.dtype)?;
        let packed =
            TensorView::new(bytes.as_slice(), TensorDesc::row_major(small.dtype, &sizes)?)?;
        Ok((results, unpack(&packed, DTYPE)?))
    };
    let (graph, (results, unpacked)) = stream.capture(record).unwrap();

    // The values shrink, so a greatest magnitude left over from the last launch would show.
    for (seed, factor) in [(1, 100.0), (2, 0.01)] {
        let random = Values::random(DTYPE, OVER_A_TILE, seed).to_f32();
        let values = Values::nearest(DTYPE, random.into_iter().map(|value| value * factor));
        input.as_slice_mut().upload_bytes(&values.to_bytes()).unwrap();
        graph.launch().unwrap();
        for ((restored, quantized), format) in results.iter().zip(formats) {
            let expected = Blocks::of(&values.to_f32(), &sizes, format, ScaleRule::Floor);
            expected.assert_in(quantized, "a replay");
            expected.dequantize(DTYPE).assert_in(restored.as_slice(), "a replay");
        }
        let expected = small.decode(&small.encode(&values.to_f32()), DTYPE);
        expected.assert_in(unpacked.as_slice(), "a replay");
    }
}

#[test]
fn a_view_must_lie_in_its_slice() {
    let stream = shared("emu:wave32").stream().unwrap();
    let (floats, bytes) = (stream.zeros::<f32>(6).unwrap(), stream.zeros::<u8>(3).unwrap());
    let desc = |dtype, len, offset| TensorDesc::strided(dtype, &[len], &[1], offset).unwrap();
    let of_floats = |desc| TensorView::new(floats.as_slice(), desc);
    let of_bytes = |desc| TensorView::new(bytes.as_slice(), desc);

    assert!(
        of_floats(desc(DType::F32, 5, 1)).is_ok() && of_bytes(desc(DType::Float6, 4, 0)).is_ok()
    );
    assert_fails!(of_floats(desc(DType::F32, 5, 2)), Error::Invalid(text) if text.contains("7 items"));
    assert_fails!(of_bytes(desc(DType::Float6, 4, 1)), Error::Invalid(text) if text.contains("4 items"));
    assert_fails!(of_floats(desc(DType::F16, 1, 0)), Error::Type { .. });
    assert_fails!(of_floats(desc(DType::Float4, 1, 0)), Error::Type { .. });
    assert_fails!(of_bytes(desc(DType::F16, 1, 0)), Error::Type { .. });

    let len = stream.scalar(2u64).unwrap();
    let counted = floats.as_slice().with_len(&len).unwrap();
    assert_fails!(TensorView::row_major(counted, &[2]), Error::Invalid(text) if text.contains("device"));
}

#[test]
fn an_output_whose_length_lives_on_the_device_is_refused() {
    let stream = shared("emu:wave32").stream().unwrap();
    let counted = |dtype, capacity| {
        let buffer = Buffer::<Dyn>::new(&stream, dtype, capacity, MemoryKind::Device).unwrap();
        buffer.with_len(stream.scalar(2u64).unwrap()).unwrap()
    };
    let (floats, bytes) = (stream.zeros::<f32>(32).unwrap(), stream.zeros::<u8>(16).unwrap());
    let view = TensorView::row_major(floats.as_slice(), &[32]).unwrap();
    let packed = TensorDesc::row_major(DType::Float4, &[32]).unwrap();
    let packed = TensorView::new(bytes.as_slice(), packed).unwrap();
    let desc = QuantizedDesc::new(BlockFormat::Mxfp4, &[32]).unwrap();
    let quantized = QuantizedTensor::alloc(&stream, desc).unwrap();
    for outcome in [
        pack_into(&view, DType::Float4, counted(DType::U8, 16)),
        unpack_into(&packed, counted(DType::F32, 32)),
        quantized.dequantize_into(counted(DType::F32, 32)),
    ] {
        assert_fails!(outcome, Error::Invalid(text) if text.contains("lives on the device"));
    }
}

#[test]
fn wrong_operands_are_refused() {
    let device = shared("emu:wave32");
    let (stream, other) = (device.stream().unwrap(), device.stream().unwrap());
    let (floats, integers) = (stream.zeros::<f32>(32).unwrap(), stream.zeros::<u8>(32).unwrap());
    let view = TensorView::row_major(floats.as_slice(), &[32]).unwrap();
    let of_integers = TensorView::row_major(integers.as_slice(), &[32]).unwrap();
    let packed = TensorDesc::row_major(DType::Float4, &[32]).unwrap();
    let packed = TensorView::new(integers.as_slice(), packed).unwrap();
    let bytes = |stream: &Stream, len| stream.alloc::<u8>(len).unwrap().erase();
    let values = |stream: &Stream, len| stream.alloc::<f32>(len).unwrap().erase();

    assert_fails!(pack(&of_integers, DType::Float4), Error::Type { found: DType::U8, .. });
    assert_fails!(pack(&view, DType::F16), Error::Type { expected, .. } if expected.contains("float4"));
    assert_fails!(
        pack_into(&view, DType::Float4, bytes(&stream, 15)),
        Error::Length { expected: 16, .. }
    );
    assert_fails!(pack_into(&view, DType::Float4, values(&stream, 4)), Error::Type { .. });
    assert_fails!(pack_into(&view, DType::Float4, bytes(&other, 16)), Error::StreamMismatch { .. });
    assert_fails!(unpack(&view, DType::F32), Error::Type { found: DType::F32, .. });
    assert_fails!(unpack(&packed, DType::F64), Error::Type { found: DType::F64, .. });
    assert_fails!(unpack_into(&packed, values(&stream, 31)), Error::Length { expected: 32, .. });

    let (mx, nv) = (BlockFormat::Mxfp4, BlockFormat::Nvfp4);
    let desc = |format, len| QuantizedDesc::new(format, &[len]).unwrap();
    let into = |stream, desc| {
        Quantize::new(mx).run_into(&view, &mut QuantizedTensor::alloc(stream, desc).unwrap())
    };
    assert_fails!(quantize(&of_integers, mx), Error::Type { found: DType::U8, .. });
    assert_fails!(into(&stream, desc(mx, 31)), Error::Invalid(text) if text.contains("mxfp4 [32]"));
    assert_fails!(into(&stream, desc(nv, 32)), Error::Invalid(text) if text.contains("nvfp4"));
    assert_fails!(into(&other, desc(mx, 32)), Error::StreamMismatch { .. });
    let quantized = quantize(&view, mx).unwrap();
    assert_fails!(quantized.dequantize(DType::I32), Error::Type { found: DType::I32, .. });
    assert_fails!(quantized.dequantize_into(values(&stream, 33)), Error::Length { .. });
    assert_fails!(quantized.dequantize_into(values(&other, 32)), Error::StreamMismatch { .. });

    let join = |format, data, scales, global| {
        QuantizedTensor::from_parts(desc(format, 32), bytes(&stream, data), scales, global)
    };
    assert_fails!(join(mx, 32, bytes(&stream, 1), None), Error::Length { expected: 16, .. });
    assert_fails!(join(mx, 16, bytes(&stream, 2), None), Error::Length { expected: 1, .. });
    assert_fails!(join(mx, 16, bytes(&other, 1), None), Error::StreamMismatch { .. });
    assert_fails!(join(mx, 16, bytes(&stream, 1), Some(values(&stream, 1))), Error::Invalid(_));
    assert_fails!(join(nv, 16, bytes(&stream, 2), None), Error::Invalid(_));
    assert_fails!(join(nv, 16, bytes(&stream, 2), Some(bytes(&stream, 4))), Error::Type { .. });
}

#[test]
fn nothing_waits_and_no_elements_take_no_launch() {
    let (device, probe) = Probe::open("wave32");
    let stream = device.stream().unwrap();
    // So many that NVFP4 takes two kernels.
    let values = Values::random(DTYPE, 8192, 7).upload(&stream);
    let view = TensorView::row_major(values.as_slice(), &[8192]).unwrap();

    let restored = quantize(&view, BlockFormat::Nvfp4).unwrap().dequantize(DTYPE);
    let calls = probe.take_calls();
    assert_eq!(calls.iter().filter(|&&call| call == "launch").count(), 3);
    assert!(!calls.iter().any(|call| call.starts_with("synchronize") || call.ends_with("nload")));
    restored.unwrap();

    let empty = TensorView::row_major(values.as_slice(), &[0, 64]).unwrap();
    quantize(&empty, BlockFormat::Mxfp4).unwrap().dequantize(DTYPE).unwrap();
    pack(&empty, DType::Float4).unwrap();
    assert!(!probe.take_calls().iter().any(|call| ["launch", "allocate"].contains(call)));
}

#[apply(every_device)]
fn a_tensor_comes_back_from_a_file(device: Device) {
    let (stream, folder) = (device.stream().unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("model.safetensors");
    for (format, layout, sizes) in [
        (BlockFormat::Mxfp6E2m3, Layout::Native, [3, 33]),
        (BlockFormat::Mxfp4, Layout::GptOss, [3, 64]),
        (BlockFormat::Nvfp4, Layout::CompressedTensors, [3, 48]),
    ] {
        let values = Values::random(DTYPE, sizes[0] * sizes[1], 8).to_f32();
        let expected = Blocks::of(&values, &sizes, format, ScaleRule::Floor);
        let mut writer = Writer::create(&path).unwrap();
        writer.write_as("w", &expected.upload(&stream).download().unwrap(), layout).unwrap();
        writer.finish().unwrap();
        let stored = Reader::open(&path).unwrap().read("w").unwrap();
        expected.assert_in(&QuantizedTensor::upload(&stream, &stored).unwrap(), layout.name());
    }
    let desc = TensorDesc::row_major(DType::U8, &[1]).unwrap();
    let plain = HostTensor::plain(desc, vec![0]);
    assert_fails!(QuantizedTensor::upload(&stream, &plain), Error::Invalid(_));
}

#[test]
fn a_global_scale_and_its_reciprocal_keep_their_bits_on_the_device() {
    let (stream, format) = (shared("emu:wave32").stream().unwrap(), BlockFormat::Nvfp4);
    let lossy = 7f32;
    assert_ne!(lossy.recip().recip(), lossy);
    let values = stream.upload(&[2688f32; 16]).unwrap();
    let view = TensorView::row_major(values.as_slice(), &[16]).unwrap();
    for scale in [GlobalScale::new(lossy), GlobalScale::from_reciprocal(lossy)] {
        let desc = QuantizedDesc::new(format, &[16]).unwrap();
        let (data, scales, global_scale) = (vec![0x21; 8], vec![0x38], Some(scale));
        let stored = HostTensor::quantized(desc, data, scales, global_scale);
        let mut tensor = QuantizedTensor::upload(&stream, &stored).unwrap();
        assert_eq!(tensor.download().unwrap(), stored);

        Quantize::new(format).run_into(&view, &mut tensor).unwrap();
        let HostTensor::Quantized { global_scale, .. } = tensor.download().unwrap() else {
            panic!("a plain tensor came back");
        };
        assert_eq!(global_scale, Some(GlobalScale::new(1.0)));
    }
}
