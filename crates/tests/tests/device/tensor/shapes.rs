//! Sizes, strides and addresses.

use super::reference::*;
use crate::support::*;

/// A format of each width and block length, and each type of value.
const BLOCK_CASES: [(DType, BlockFormat); 4] = [
    (DType::BF16, BlockFormat::Mxfp4),
    (DType::F32, BlockFormat::Mxfp6E3m2),
    (DType::F16, BlockFormat::Mxfp8E4m3),
    (DType::F32, BlockFormat::Nvfp4),
];

fn element_of(format: BlockFormat) -> Small {
    SMALL_FLOATS.into_iter().find(|small| small.dtype == format.element()).unwrap()
}

/// Runs all four conversions on storage that ends with the tensor.
fn check_layout(stream: &Stream, sizes: &[usize], strides: &[usize], offset: usize) {
    for (dtype, format) in BLOCK_CASES {
        let desc = TensorDesc::strided(dtype, sizes, strides, offset).unwrap();
        let values = Values::random(dtype, desc.allocated_elements(), 3);
        check_quantize(stream, &values, &desc, format, ScaleRule::Even);
        check_pack(stream, &values, &desc, element_of(format));
    }
}

#[apply(every_device)]
fn rows_have_any_length(device: Device) {
    let stream = device.stream().unwrap();
    for columns in [1, 2, 7, 15, 16, 17, 31, 32, 33, 48, 100, 2880] {
        check_layout(&stream, &[3, columns], &[columns, 1], 0);
    }
    for len in [4095, 4096, 4097, 8191, 8192, 8193, 16384 + 32] {
        check_layout(&stream, &[len], &[1], 0);
    }
}

#[apply(every_device)]
fn scalars_and_empty_tensors_work(device: Device) {
    let stream = device.stream().unwrap();
    check_layout(&stream, &[], &[], 0);
    check_layout(&stream, &[], &[], 5);
    check_layout(&stream, &[1, 1, 1], &[7, 0, 3], 2);
    check_layout(&stream, &[0], &[1], 9);
    check_layout(&stream, &[0, 40], &[40, 1], 0);
    check_layout(&stream, &[5, 0], &[1, 1], 0);
}

#[apply(every_device)]
fn input_has_any_strides(device: Device) {
    let stream = device.stream().unwrap();
    check_layout(&stream, &[70, 130], &[1, 70], 0);
    check_layout(&stream, &[140, 64], &[96, 1], 32);
    check_layout(&stream, &[300, 33], &[0, 1], 0);
    check_layout(&stream, &[33, 300], &[1, 0], 0);
    check_layout(&stream, &[OVER_A_TILE], &[2], 0);
    for offset in [1, 4, 8, 32] {
        check_layout(&stream, &[290, 32], &[32, 1], offset);
    }
    // No two of these dimensions can be merged.
    check_layout(&stream, &[2; 11], &[1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024], 0);

    let dim = (prop_oneof![1..5usize, 30..40usize], prop_oneof![0..3usize, 0..90usize]);
    for_all((prop::collection::vec(dim, 1..4), 0..9usize), |(dims, offset)| {
        let (sizes, strides): (Vec<_>, Vec<_>) = dims.into_iter().unzip();
        check_layout(&stream, &sizes, &strides, offset);
    });
}

#[test]
fn blocks_loop_over_tiles_when_a_launch_has_too_few() {
    let stream = shared("emu:wave32,max_blocks=2").stream().unwrap();
    check_layout(&stream, &[1300, 32], &[32, 1], 0);
    check_layout(&stream, &[700, 33], &[33, 1], 0);
}

const GUARD: u8 = 0xA5;

/// A slice with `margin` items on each side that must stay as they are.
struct Guarded {
    whole: Buffer,
    margin: usize,
}

impl Guarded {
    fn new(stream: &Stream, dtype: DType, len: usize, margin: usize) -> Self {
        let mut whole = Buffer::new(stream, dtype, len + 2 * margin, MemoryKind::Device).unwrap();
        whole.as_slice_mut().fill_bytes(GUARD).unwrap();
        Self { whole, margin }
    }

    fn inside(&mut self) -> SliceMut<'_> {
        self.whole.slice_mut(self.margin..self.whole.capacity() - self.margin).unwrap()
    }

    fn is_intact(&self) -> bool {
        let bytes = self.whole.to_bytes().unwrap();
        let margin = self.margin * self.whole.dtype().container_bytes() as usize;
        bytes[..margin].iter().chain(&bytes[bytes.len() - margin..]).all(|&byte| byte == GUARD)
    }
}

#[apply(every_device)]
fn operands_start_at_any_address_and_nothing_else_is_written(device: Device) {
    let (stream, len) = (device.stream().unwrap(), OVER_A_TILE.next_multiple_of(32));
    for ((dtype, format), margin) in
        BLOCK_CASES.into_iter().flat_map(|case| [1, 4, 16].map(|margin| (case, margin)))
    {
        let guarded = |dtype, len| Guarded::new(&stream, dtype, len, margin);
        let (values, context) = (Values::random(dtype, len, 4), format!("margin {margin}"));
        let (mut input, mut output) = (guarded(dtype, len), guarded(dtype, len));
        let mut input = input.inside();
        input.upload_bytes(&values.to_bytes()).unwrap();
        let view = TensorView::row_major(input.as_slice(), &[len]).unwrap();

        let expected = Blocks::of(&values.to_f32(), &[len], format, ScaleRule::Floor);
        let mut data = guarded(DType::U8, expected.data().len());
        let mut scales = guarded(DType::U8, expected.scales.len());
        let mut global = guarded(DType::F32, 1);
        let global_scale = format.has_global_scale().then(|| global.inside());
        let desc = expected.desc.clone();
        let mut found =
            QuantizedTensor::from_parts(desc, data.inside(), scales.inside(), global_scale)
                .unwrap();
        Quantize::new(format).run_into(&view, &mut found).unwrap();
        expected.assert_in(&found, &context);
        found.dequantize_into(output.inside()).unwrap();
        expected.dequantize(dtype).assert_in(output.inside().into(), &context);

        let small = element_of(format);
        let odd = TensorView::row_major(input.as_slice(), &[len - 3]).unwrap();
        let expected = small.pack(&values.to_f32()[..len - 3]);
        let mut bytes = guarded(DType::U8, expected.len());
        pack_into(&odd, small.dtype, bytes.inside()).unwrap();
        assert_same(&bytes.inside().as_slice().to_bytes().unwrap(), &expected, &context);

        assert!([data, scales, global, output, bytes].iter().all(Guarded::is_intact), "{context}");
    }
}
