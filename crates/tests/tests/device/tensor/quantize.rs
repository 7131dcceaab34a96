//! The values of block-scaled tensors.

use super::reference::*;
use crate::support::*;

/// Every value, shuffled among those of about eight exponents, so that a block has all its codes.
fn every_value_mixed(dtype: DType) -> Values {
    let mut values = Values::every(dtype);
    let (window, mut random) = (values.bits.len() / 64, fastrand::Rng::with_seed(1));
    let window = if dtype == DType::F16 { 8 * window } else { window };
    // Blocks that are not finite would hide the greatest numbers, so those values go last.
    let is_finite: Vec<_> = values.to_f32().into_iter().map(f32::is_finite).collect();
    let mut marked: Vec<_> = values.bits.into_iter().zip(is_finite).collect();
    marked.sort_by_key(|&(_, is_finite)| !is_finite);
    let finite = marked.partition_point(|&(_, is_finite)| is_finite);
    values.bits = marked.into_iter().map(|(bits, _)| bits).collect();
    values.bits[..finite].chunks_mut(window).for_each(|near| random.shuffle(near));
    values
}

#[apply(every_device)]
fn every_value_quantizes_as_the_format_says(device: Device) {
    let stream = device.stream().unwrap();
    let halves = [DType::BF16, DType::F16].map(Values::every);
    for values in VALUE_TYPES.map(every_value_mixed).into_iter().chain(halves) {
        for format in formats_for(&device, values.dtype) {
            check_quantize(&stream, &values, &flat(&values), format, ScaleRule::Floor);
        }
    }
}

#[test]
fn bf16_quantizes_the_same_without_paired_instructions() {
    let stream = shared("emu:wave64,without=paired_halves").stream().unwrap();
    let values = every_value_mixed(DType::BF16);
    for format in [BlockFormat::Mxfp4, BlockFormat::Mxfp6E3m2] {
        check_quantize(&stream, &values, &flat(&values), format, ScaleRule::Floor);
    }
}

#[apply(every_device)]
fn each_rule_turns_at_the_right_mantissa(device: Device) {
    let stream = device.stream().unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    // The rules turn at sixteenths. The exponents are those where a scale is clamped, and the last.
    let exponents = [0, 1, 2, 3, 8, 9, 15, 16, 103, 113, 127, 142, 254u32];
    let turns = exponents.into_iter().flat_map(|at| (0..16).map(move |k| at << 23 | k << 19));
    for dtype in VALUE_TYPES {
        let mut blocks = Vec::new();
        let exact = Values::nearest(dtype, turns.clone().map(f32::from_bits));
        let bits = exact.bits.iter().flat_map(|&bits| [bits.saturating_sub(1), bits, bits + 1]);
        for amax in (Values { dtype, bits: bits.collect() }).to_f32() {
            let mut block: Vec<_> = (0..32).map(|_| amax * (random.f32() - 0.5)).collect();
            block[random.usize(..32)] = if random.bool() { amax } else { -amax };
            blocks.extend(block);
        }
        let values = Values::nearest(dtype, blocks);
        for format in
            formats_for(&device, dtype).into_iter().filter(|format| !format.has_global_scale())
        {
            for &rule in ScaleRule::ALL {
                check_quantize(&stream, &values, &flat(&values), format, rule);
            }
        }
    }
}

#[apply(every_device)]
fn nvfp4_rounds_ties_by_the_true_quotient_at_any_magnitude(device: Device) {
    let (stream, format) = (device.stream().unwrap(), BlockFormat::Nvfp4);
    for amax in [0.0, 1e-43, 1e-38, 3e-35, 7e-17, 0.37, 2688.0, 1.7e20, f32::MAX] {
        let global = format.global_scale(amax);
        let mut values = vec![amax; 16];
        for byte in 0..0x7E {
            let divisor = Float8::from_bits(byte).to_f32() * global;
            for tie in [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0].map(|tie| tie * divisor) {
                let near = (0..15).map(|step| (tie.to_bits() + step).saturating_sub(7));
                values.extend(near.map(f32::from_bits).chain([-6.0 * divisor]));
            }
        }
        let values = Values::nearest(DType::F32, values.iter().map(|x| x.clamp(-amax, amax)));
        check_quantize(&stream, &values, &flat(&values), format, ScaleRule::Floor);
    }
}

#[apply(every_device)]
fn every_code_dequantizes_under_every_scale_byte(device: Device) {
    let stream = device.stream().unwrap();
    for &format in BlockFormat::ALL {
        let code_count = 1usize << format.element().bits();
        let columns = code_count.max(format.block_len());
        let codes = (0..256 * columns).map(|index| (index % code_count) as u8);
        let scales = (0..=255).flat_map(|byte| vec![byte; columns / format.block_len()]);
        let desc = QuantizedDesc::new(format, &[256, columns]).unwrap();
        let mut blocks =
            Blocks { desc, codes: codes.collect(), scales: scales.collect(), global: 1.0 };
        let globals: &[f32] =
            if format.has_global_scale() { &[0.37, -1e-40, 3e35] } else { &[1.0] };
        for &global in globals {
            blocks.global = global;
            for dtype in VALUE_TYPES
                .into_iter()
                .filter(|&dtype| formats_for(&device, dtype).contains(&format))
            {
                let found = blocks.upload(&stream).dequantize(dtype).unwrap();
                blocks.dequantize(dtype).assert_in(found.as_slice(), format.name());
            }
        }
    }
}

#[apply(every_device)]
fn known_blocks_have_known_scales(device: Device) {
    let stream = device.stream().unwrap();
    let values = stream.upload(&[4.0, 6.0, 6.5, 7.0, 0.0, f32::NAN, f32::INFINITY]).unwrap();
    let view = TensorView::row_major(values.as_slice(), &[7, 1]).unwrap();
    for (rule, expected) in [
        (ScaleRule::Floor, [127, 127, 127, 127, 0, 255, 255]),
        (ScaleRule::Rceil, [127, 127, 128, 128, 0, 255, 255]),
        (ScaleRule::Ceil, [127, 128, 128, 128, 0, 255, 255]),
        (ScaleRule::Even, [127, 127, 127, 128, 0, 255, 255]),
    ] {
        let found = Quantize::new(BlockFormat::Mxfp4).scale_rule(rule).run(&view).unwrap();
        assert_eq!(found.scales().to_bytes().unwrap(), expected, "{rule}");
    }

    let desc = QuantizedDesc::new(BlockFormat::Mxfp4, &[2, 1]).unwrap();
    let ones = vec![Float4::ONE.to_bits(); 64];
    let extremes = Blocks { desc, codes: ones, scales: vec![0, 255], global: 1.0 }.upload(&stream);
    let found = extremes.dequantize(DType::F32).unwrap();
    Values::nearest(DType::F32, [f32::MIN_POSITIVE / 2.0, f32::NAN])
        .assert_in(found.as_slice(), "1.0");
}
