//! The benchmark's data and checks, on the emulator.

use std::collections::HashSet;

use anyhow::Result;
use bench::algorithm::{Algorithm, InclusiveSum};
use bench::data::{Distribution, Pattern, require_equal};
use bench::{Harness, Workload};
use warpwave::{Buffer, DType, Element, Stream};

const LEN: usize = 1 << 16;

fn stream() -> Stream {
    warpwave::open("emu").unwrap().stream().unwrap()
}

fn sample<T: Element>(distribution: Distribution, seed: u64) -> Vec<T> {
    distribution.generate(&stream(), LEN, seed).unwrap().typed().unwrap().to_vec().unwrap()
}

/// Allows five standard deviations.
#[track_caller]
fn assert_share<T>(items: &[T], is_counted: impl Fn(&T) -> bool, expected: f64) {
    let share = items.iter().filter(|item| is_counted(item)).count() as f64 / LEN as f64;
    let deviation = (expected * (1.0 - expected) / LEN as f64).sqrt();
    assert!((share - expected).abs() <= 5.0 * deviation, "{share} is not near {expected}");
}

#[test]
fn uniform_items_vary_in_their_low_bits_alone() {
    let distribution = Distribution::Uniform(DType::U64, 20);
    let items = sample::<u64>(distribution, 1);
    for bit in 0..64 {
        assert_share(&items, |item| item >> bit & 1 == 1, if bit < 20 { 0.5 } else { 0.0 });
    }
    assert!(items != sample::<u64>(distribution, 2));
}

#[test]
fn normal_items_have_the_normal_quantiles() {
    let items = sample::<f32>(Distribution::Normal, 1);
    for (bound, share) in [(-3.0, 0.00135), (-1.0, 0.15866), (0.0, 0.5), (2.0, 0.97725)] {
        assert_share(&items, |&item| item < bound, share);
    }
}

#[test]
fn summands_are_sixty_fourths_around_zero() {
    let items = sample::<f32>(Distribution::Summands, 1);
    assert!(items.iter().all(|item| item.abs() <= 1.0 && (item * 64.0).fract() == 0.0));
    assert_share(&items, |&item| item < 0.0, 64.0 / 129.0);
}

#[test]
fn patterns_are_what_they_are_called() {
    let keys = |pattern| sample::<u32>(Distribution::patterned(DType::U32, pattern), 1);
    let distinct = |pattern, shift: u32| {
        keys(pattern).iter().map(|key| key >> shift).collect::<HashSet<_>>().len()
    };
    assert_eq!(distinct(Pattern::AllEqual, 0), 1);
    assert_eq!(distinct(Pattern::FewValued, 0), 16);
    assert_eq!(distinct(Pattern::Clustered, 16), 64);
    assert!(distinct(Pattern::Clustered, 0) > LEN / 2);
    assert!(keys(Pattern::Sorted).is_sorted_by(|a, b| a < b));
    assert!(keys(Pattern::Reversed).is_sorted_by(|a, b| a > b));
    assert!(keys(Pattern::Runs(3)).starts_with(&[0, 0, 0, 1]));
    assert_share(&keys(Pattern::Flags(8)), |&flag| flag == 1, 0.125);
    assert_share(&keys(Pattern::Normal), |&key| key < u32::MAX / 20 * 9, 0.15866);

    let (ranks, equal) = (keys(Pattern::Zipf), keys(Pattern::AllEqual)[0]);
    assert_share(&ranks, |&rank| rank == 0, 1.0 / 24.0);
    assert_share(&ranks, |&rank| rank < 4095, 0.5);
    assert_share(&keys(Pattern::HashedZipf), |&key| key == equal, 1.0 / 24.0);
    let hidden = keys(Pattern::HiddenBucket);
    assert!(hidden.iter().any(|key| key >> 16 == 0x5555));
    assert!(hidden.iter().all(|key| (key >> 24 == 0x55) == (key >> 16 & 0xFF == 0x55)));
}

#[test]
fn a_comparison_names_the_first_difference() {
    let stream = stream();
    let mut items = vec![7u32; LEN];
    let expected = stream.upload(&items).unwrap().erase();
    (items[9000], items[LEN - 1]) = (0xAB, 0);
    let found = stream.upload(&items).unwrap().erase();
    let error = require_equal(found.as_slice(), expected.as_slice()).unwrap_err();
    assert_eq!(error.to_string(), "item 9000 of 65536 is 0x000000ab, but should be 0x00000007");
}

struct ScanThatOnlyCopies;

// SAFETY: the operands are those of `InclusiveSum`.
unsafe impl Algorithm for ScanThatOnlyCopies {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        InclusiveSum(DType::F32).inputs(stream, len)
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        Ok(outputs[0].as_slice_mut().copy_from(&inputs[0])?)
    }

    fn peer(&self) -> String {
        InclusiveSum(DType::F32).peer()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        InclusiveSum(DType::F32).reference(inputs)
    }
}

#[test]
fn a_wrong_output_gets_no_time() {
    let workload = Workload {
        id: "wrong",
        algorithm: &ScanThatOnlyCopies,
        log_len: 28,
        floor: 1.0,
        goal: 1.0,
    };
    let error = Harness::new(&stream(), Vec::new(), 20).unwrap().measure(&workload).unwrap_err();
    assert!(
        format!("{error:#}").starts_with("warpwave's output is wrong: item 1 of 256"),
        "{error:#}"
    );
}
