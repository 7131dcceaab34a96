//! Every code and every rounding boundary of every scalar type.

use std::cmp::Ordering;
use std::num::FpCategory;

use gpu_core::Dyn;
use half::{bf16, f16};
use num_traits::{AsPrimitive, Bounded, FromPrimitive, Num};
use tensor::{BFloat6, BFloat8, BFloat8Fnuz, DType, E8M0, Float4, Float6, Float8, Float8Fnuz};

use crate::assert_refused;
use crate::reference::{Table, is_same};

/// Each value and each point halfway to the next, with both signs, and the extremes.
fn boundaries(table: &Table) -> Vec<f64> {
    let middles = table.magnitudes.windows(2).map(|pair| pair[0].midpoint(pair[1]));
    let beyond = (17..=32).map(|sixteenths| table.max() * f64::from(sixteenths) / 16.0);
    let extremes = [0.0, f64::MIN_POSITIVE, f64::MAX, f64::INFINITY, f64::NAN];
    let all = middles.chain(table.magnitudes.iter().copied()).chain(beyond).chain(extremes);
    all.flat_map(|value| [value, -value]).collect()
}

macro_rules! test_each {
    ($($module:ident: $Scalar:ident),*) => {$(mod $module {
        use super::*;

        fn table() -> Table {
            Table::of($Scalar::DTYPE)
        }

        #[test]
        fn every_code_widens_exactly() {
            let table = table();
            for code in table.codes() {
                let (scalar, value) = ($Scalar::from_bits(code), table.decode(code));
                assert!(is_same(scalar.into(), value), "{code:#x}");
                assert!(is_same(f32::from(scalar).into(), value), "{code:#x}");
                assert!(is_same(bf16::from(scalar).into(), value), "{code:#x}");
                assert!(is_same(scalar.to_f16().into(), f16::from_f64(value).into()), "{code:#x}");
                assert_eq!(scalar.is_nan(), value.is_nan());
                assert_eq!(scalar.is_finite(), value.is_finite());
                assert_eq!(scalar.is_infinite(), value.is_infinite());
            }
            assert_eq!($Scalar::MAX.to_f64(), table.max());
        }

        #[test]
        fn every_boundary_rounds_once() {
            let table = table();
            for point in boundaries(&table) {
                for value in [point.next_down(), point, point.next_up()] {
                    let expected = table.encode(value);
                    assert_eq!($Scalar::from_f64(value).to_bits(), expected, "{value:e}");
                }
                let point: f32 = point.as_();
                for value in [point.next_down(), point, point.next_up()] {
                    let expected = table.encode(value.into());
                    assert_eq!($Scalar::from_f32(value).to_bits(), expected, "{value:e}");
                }
            }
        }

        #[test]
        fn every_f16_and_bf16_rounds_to_the_nearest() {
            let table = table();
            for bits in 0..=u16::MAX {
                let (half, brain) = (f16::from_bits(bits), bf16::from_bits(bits));
                let found = [$Scalar::from_f16(half), $Scalar::from_bf16(brain)];
                let expected = [table.encode(half.into()), table.encode(brain.into())];
                assert_eq!(found.map($Scalar::to_bits), expected, "{bits:#x}");
            }
        }

        #[test]
        fn every_pair_compares_multiplies_and_divides_as_its_values() {
            let table = table();
            let pairs_with = |left| table.codes().map(move |right| (left, right));
            for (left, right) in table.codes().flat_map(pairs_with) {
                let (x, y) = (table.decode(left), table.decode(right));
                let (left, right) = ($Scalar::from_bits(left), $Scalar::from_bits(right));
                assert_eq!((left.partial_cmp(&right), left == right), (x.partial_cmp(&y), x == y));
                assert_eq!((left * right).to_bits(), table.encode(x * y), "{x} * {y}");
                assert_eq!((left / right).to_bits(), table.encode(x / y), "{x} / {y}");
            }
        }

        #[test]
        fn every_code_survives_text_and_serde() {
            for scalar in table().codes().map($Scalar::from_bits) {
                let parsed: $Scalar = scalar.to_string().parse().unwrap();
                assert!(is_same(parsed.into(), scalar.into()), "{scalar}");
                let json = serde_json::to_string(&scalar).unwrap();
                let stored: $Scalar = serde_json::from_str(&json).unwrap();
                assert_eq!(stored.to_bits(), scalar.to_bits());
            }
        }
    })*};
}

test_each!(float4: Float4, float6: Float6, bfloat6: BFloat6, float8: Float8, bfloat8: BFloat8);
test_each!(float8_fnuz: Float8Fnuz, bfloat8_fnuz: BFloat8Fnuz, e8m0: E8M0);

#[test]
fn a_quarter_is_a_tie_in_float4() {
    assert_eq!(Float4::from_f32(0.25).to_f32(), 0.0);
    assert_eq!(Float4::from_f32(0.25f32.next_up()).to_f32(), 0.5);
    assert_eq!(Float4::from_f64(0.25f64.next_up()).to_f32(), 0.5);
    assert_eq!([0.5, 1.0].map(|value| Float4::from_f32(value).to_bits()), [1, 2]);
}

#[test]
fn a_checked_conversion_refuses_what_would_saturate() {
    let checked = |value| Float8::checked_from_f64(value).map(Float8::to_f32);
    assert_eq!([464.0, -464.0, 1e-9].map(checked), [Some(448.0), Some(-448.0), Some(0.0)]);
    assert_eq!([464f64.next_up(), f64::INFINITY, f64::NAN].map(checked), [None; 3]);
    assert_eq!(BFloat8::checked_from_f64(61440.0), None);
    assert_eq!([0.0, -1.0].map(E8M0::checked_from_f64), [None; 2]);
}

#[test]
fn constants_have_their_values() {
    let float8 =
        [Float8::MIN, Float8::MIN_POSITIVE, Float8::MIN_POSITIVE_SUBNORMAL, Float8::EPSILON];
    assert_eq!(float8.map(Float8::to_f32), [-448.0, 1.0 / 64.0, 1.0 / 512.0, 0.125]);
    assert_eq!([Float4::ZERO, Float4::ONE, Float4::NEG_ONE].map(Float4::to_bits), [0, 2, 10]);
    assert_eq!([BFloat8::INFINITY, BFloat8::NEG_INFINITY].map(BFloat8::to_bits), [0x7C, 0xFC]);
    assert_eq!([E8M0::MIN, E8M0::ONE, E8M0::MAX, E8M0::NAN].map(E8M0::to_bits), [0, 127, 254, 255]);
    assert_eq!((Float6::min_value().to_f32(), Float6::MANTISSA_DIGITS), (-7.5, 4));
}

#[test]
fn categories_are_those_of_the_small_type() {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    let categories = [0x80, 0x03, 0x04, 0xFC, 0x7D].map(|code| BFloat8::from_bits(code).classify());
    assert_eq!(categories, [Zero, Subnormal, Normal, Infinite, Nan]);
    assert!(E8M0::MIN.is_normal() && !Float4::from_f32(0.5).is_normal());
}

#[test]
fn signs_and_order_follow_f32() {
    let [three, nan, minus_zero] = [3.0, f32::NAN, -0.0].map(Float8::from_f32);
    assert_eq!(((-three).abs(), three.copysign(minus_zero)), (three, -three));
    assert_eq!(
        ((-three).signum(), three.max(nan), nan.min(three)),
        (Float8::NEG_ONE, three, three)
    );
    assert_eq!((three.max(-three), three.min(-three)), (three, -three));
    assert_eq!(minus_zero.total_cmp(&Float8::ZERO), Ordering::Less);
    assert_eq!(Float8::from_bits(0xFF).total_cmp(&Float8::MAX), Ordering::Greater);
    assert!((-Float8Fnuz::ZERO).is_sign_positive() && (-Float8Fnuz::NAN).is_nan());
}

#[test]
fn arithmetic_rounds_once_and_saturates() {
    let [half, two, six] = [0.5, 2.0, 6.0].map(Float4::from_f32);
    assert_eq!([two + half, six + six, two - six, six % two].map(f32::from), [2.0, 6.0, -4.0, 0.0]);
    assert_eq!([two, half, half].iter().sum::<Float4>().to_f32(), 3.0);
    assert_eq!([six, two, half].into_iter().product::<Float4>(), six);
    let mut value = two;
    value *= &two;
    assert_eq!(value.to_f32(), 4.0);
}

#[test]
fn generic_numeric_code_can_use_them() {
    assert_eq!(Float8::from_i64(19).and_then(num_traits::cast), Some(20u8));
    assert_eq!(num_traits::cast::<_, u8>(Float8::MAX), None);
    assert_eq!(AsPrimitive::<Float4>::as_(0.25f64.next_up()).to_f32(), 0.5);
    assert_eq!(AsPrimitive::<i8>::as_(Float6::MIN), -7);
    assert_eq!(Float6::from_str_radix("1.1", 2).ok(), Some(Float6::from_f32(1.5)));
    assert!(Float6::from_str_radix("1", 99).is_err() && "one".parse::<Float6>().is_err());
    assert_eq!(format!("{0:5.2} {0:e} {0:#04x} {0:b}", Float4::MAX), " 6.00 6e0 0x07 111");
    assert_eq!(Dyn::from(Float8::ONE), Dyn::from_bits(DType::Float8, 0x38));
}

#[test]
fn bits_above_a_narrow_type_mean_nothing() {
    let cast: Float4 = bytemuck::cast(0xF2u8);
    assert_eq!((cast, cast.to_bits(), cast.is_sign_negative()), (Float4::ONE, 2, false));
    assert_refused(serde_json::from_str::<Float4>("16"), &["float4", "15"]);
}
