//! The values of plain casts.

use super::reference::*;
use crate::support::*;

#[apply(every_device)]
fn every_value_packs_as_its_scalar_does(device: Device) {
    let stream = device.stream().unwrap();
    for values in VALUE_TYPES.map(Values::every) {
        for small in small_floats_for(&device, values.dtype) {
            check_pack(&stream, &values, &flat(&values), small);
        }
    }
}

#[apply(every_device)]
fn every_code_unpacks_as_its_scalar_does(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in VALUE_TYPES {
        for small in small_floats_for(&device, dtype) {
            // An odd period brings each code to every place in a word.
            let mask = u8::MAX >> (8 - small.dtype.bits());
            let codes: Vec<_> = (0..OVER_A_TILE).map(|index| (index % 257) as u8 & mask).collect();
            let bytes = stream.upload(&bit_stream(small.dtype, &codes)).unwrap();
            let desc = TensorDesc::row_major(small.dtype, &[codes.len()]).unwrap();
            let view = TensorView::new(bytes.as_slice(), desc).unwrap();
            let found = unpack(&view, dtype).unwrap();
            small.decode(&codes, dtype).assert_in(found.as_slice(), small.dtype.name());
        }
    }
}

#[test]
fn bf16_packs_the_same_without_paired_instructions() {
    let stream = shared("emu:wave64,without=paired_halves").stream().unwrap();
    let values = Values::every(DType::BF16);
    for small in SMALL_FLOATS.into_iter().filter(|small| small.dtype.is_packed()) {
        check_pack(&stream, &values, &flat(&values), small);
    }
}

#[apply(every_device)]
fn known_values_have_known_bytes(device: Device) {
    let stream = device.stream().unwrap();
    let packed = |values: &[f32], sizes: &[usize], dtype| {
        let values = stream.upload(values).unwrap();
        let view = TensorView::row_major(values.as_slice(), sizes).unwrap();
        pack(&view, dtype).unwrap().to_vec().unwrap()
    };
    assert_eq!(packed(&[0.5, 1.0], &[2], DType::Float4), [0x21]);
    assert_eq!(packed(&[0.25, 0.25f32.next_up()], &[2], DType::Float4), [0x10]);
    let eighths = [0.125, 0.25, 0.375, 0.5, 0.625];
    assert_eq!(packed(&eighths, &[5], DType::Float6), [0x81, 0x30, 0x10, 0x05]);
    assert_eq!(packed(&[0.0; 64 * 128], &[64, 128], DType::Float4).len(), 4096);

    let rows = packed([[0.5; 512], [6.0; 512]].as_flattened(), &[2, 512], DType::Float4);
    assert_eq!(rows, [[0x11; 256], [0x77; 256]].as_flattened());
}

#[apply(every_device)]
fn a_buffer_of_an_8_bit_float_needs_no_bytes_in_between(device: Device) {
    let stream = device.stream().unwrap();
    let values = stream.upload(&[1.1f32, -1000.0]).unwrap();
    let mut codes = stream.alloc::<Float8>(2).unwrap();
    let view = TensorView::row_major(values.as_slice(), &[2]).unwrap();
    pack_into(&view, DType::Float8, &mut codes).unwrap();

    let mut restored = stream.alloc::<f32>(2).unwrap();
    unpack_into(&TensorView::row_major(codes.as_slice(), &[2]).unwrap(), &mut restored).unwrap();
    assert_eq!(restored.to_vec().unwrap(), [1.125, -448.0]);
}
