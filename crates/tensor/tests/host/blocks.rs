//! Scales, and elements under them.

use rstest::rstest;
use tensor::{BlockFormat, DType, Float8, ScaleRule};

use crate::assert_refused;
use crate::reference::{Table, is_same};

fn mx_formats() -> impl Iterator<Item = BlockFormat> {
    BlockFormat::ALL.iter().copied().filter(|format| format.scale() == DType::E8M0)
}

/// The scale byte as each rule is defined, found by searching the powers of two.
fn reference_scale(element: &Table, powers: &Table, rule: ScaleRule, amax: f64) -> u8 {
    let last_at_most =
        |value: f64| powers.magnitudes.partition_point(|&power| power <= value).max(1) - 1;
    let first_at_least = |value: f64| powers.magnitudes.partition_point(|&power| power < value);
    let top_power = powers.magnitudes[last_at_most(element.max())];
    let byte = match rule {
        ScaleRule::Floor => last_at_most(amax / top_power),
        ScaleRule::Ceil => first_at_least(amax / top_power),
        ScaleRule::Rceil => powers.magnitudes.partition_point(|power| power * element.max() < amax),
        ScaleRule::Even => {
            let [.., below_max, max] = element.magnitudes[..] else { unreachable!() };
            let step = (max - below_max) / top_power * powers.magnitudes[last_at_most(amax)];
            last_at_most((amax / step).round() * step / top_power)
        }
        _ => panic!("{rule} has no reference"),
    };
    u8::try_from(byte).unwrap()
}

#[rstest]
#[case(ScaleRule::Floor, [127, 127, 127, 127])]
#[case(ScaleRule::Rceil, [127, 127, 128, 128])]
#[case(ScaleRule::Ceil, [127, 128, 128, 128])]
#[case(ScaleRule::Even, [127, 127, 127, 128])]
fn the_rules_part_between_4_and_7(#[case] rule: ScaleRule, #[case] bytes: [u8; 4]) {
    assert_eq!(
        [4.0, 6.0, 6.5, 7.0].map(|amax| BlockFormat::Mxfp4.block_scale(amax, rule, 1.0)),
        bytes
    );
}

#[test]
fn every_rule_is_right_on_both_sides_of_every_threshold() {
    let powers = Table::of(DType::E8M0);
    // Thresholds lie on multiples of a sixteenth of a power of two.
    let points = (0..=f32::INFINITY.to_bits()).step_by(1 << 19).map(f32::from_bits);
    let amaxes: Vec<_> = (points.flat_map(|point| [point.next_down(), point, point.next_up()]))
        .filter(|amax| (0.0..f32::INFINITY).contains(amax))
        .collect();
    for format in mx_formats() {
        let element = Table::of(format.element());
        for &rule in ScaleRule::ALL {
            for &amax in &amaxes {
                let expected = reference_scale(&element, &powers, rule, amax.into());
                assert_eq!(
                    format.block_scale(amax, rule, 1.0),
                    expected,
                    "{format} {rule} {amax:e}"
                );
            }
        }
    }
}

#[test]
fn a_block_of_zeros_is_zero_and_one_with_a_nan_or_infinity_is_nan() {
    for &format in BlockFormat::ALL {
        let global = format.global_scale(0.0);
        let nan = if format == BlockFormat::Nvfp4 { 0x7F } else { 0xFF };
        for &rule in ScaleRule::ALL {
            let amaxes = [0.0, f32::NAN, f32::INFINITY];
            assert_eq!(amaxes.map(|amax| format.block_scale(amax, rule, global)), [0, nan, nan]);
        }
        assert_eq!(format.decode(format.encode(0.0, 0, global), 0, global), 0.0);
        assert_eq!(format.encode(-3.0, nan, global), 0);
        assert!(format.decode(0, nan, global).is_nan());
    }
}

#[test]
fn every_mx_code_under_every_scale_is_the_exact_product() {
    let powers = Table::of(DType::E8M0);
    for format in mx_formats() {
        let element = Table::of(format.element());
        for (scale, code) in
            powers.codes().flat_map(|scale| element.codes().map(move |code| (scale, code)))
        {
            let exact = element.decode(code) * powers.decode(scale);
            let value = format.decode(code, scale, f32::NAN);
            if exact.abs() > f64::from(f32::MAX) {
                assert_eq!(f64::from(value), exact * f64::INFINITY);
            } else {
                assert!(is_same(value.into(), exact), "{format} {code:#x} {scale}");
                assert!(exact.is_nan() || format.encode(value, scale, f32::NAN) == code);
            }
        }
    }
    assert_eq!(BlockFormat::Mxfp4.decode(2, 0, 1.0), f32::MIN_POSITIVE / 2.0);
}

#[test]
fn nvfp4_scales_in_two_levels() {
    let format = BlockFormat::Nvfp4;
    let global = format.global_scale(1344.0);
    let scale = format.block_scale(10.0, ScaleRule::Floor, global);
    assert_eq!((global, Float8::from_bits(scale).to_f32()), (0.5, 3.25));
    let round_trip = |value| format.decode(format.encode(value, scale, global), scale, global);
    assert_eq!([10.0, -5.0, 0.4].map(round_trip), [9.75, -4.875, 0.0]);
}

#[rstest]
fn nvfp4_keeps_a_tensor_s_greatest_value(#[values(f32::MAX, 1.0, 1e-36)] amax: f32) {
    let format = BlockFormat::Nvfp4;
    let global = format.global_scale(amax);
    let scale = format.block_scale(amax, ScaleRule::Floor, global);
    let value = format.decode(format.encode(amax, scale, global), scale, global);
    assert!(global.recip().is_finite() && (value / amax - 1.0).abs() < 0.0625, "{value:e}");
}

#[test]
fn names_read_back() {
    let formats: Vec<_> = BlockFormat::ALL.iter().map(ToString::to_string).collect();
    assert_eq!(formats, ["mxfp4", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp8_e4m3", "mxfp8_e5m2", "nvfp4"]);
    assert!(BlockFormat::ALL.iter().all(|&format| format.name().parse() == Ok(format)));
    let rules = ["floor", "rceil", "ceil", "even"].map(|name| name.parse::<ScaleRule>().unwrap());
    assert_eq!(rules, ScaleRule::ALL);
    assert_refused("mxfp5".parse::<BlockFormat>(), &["\"mxfp5\"", "nvfp4"]);
}
