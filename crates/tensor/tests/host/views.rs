//! Descriptors made from others, checked against the list of where each element lies.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tensor::{DType, Result, TensorDesc};

use crate::assert_refused;

fn strided(sizes: &[usize], strides: &[usize]) -> TensorDesc {
    TensorDesc::strided(DType::Float6, sizes, strides, 0).unwrap()
}

/// The index of every element, in row-major order.
fn indices(desc: &TensorDesc) -> Vec<usize> {
    desc.sizes().iter().zip(desc.strides()).fold(vec![desc.offset()], |starts, (&size, &stride)| {
        starts.iter().flat_map(|start| (0..size).map(move |at| start + at * stride)).collect()
    })
}

fn descs(
    size: impl Strategy<Value = usize>,
    stride: impl Strategy<Value = usize>,
) -> impl Strategy<Value = TensorDesc> {
    (vec((size, stride), 0..5), 0..9usize).prop_filter_map("it overflows", |(dims, offset)| {
        let (sizes, strides): (Vec<_>, Vec<_>) = dims.into_iter().unzip();
        TensorDesc::strided(DType::Float6, &sizes, &strides, offset).ok()
    })
}

fn small_descs() -> impl Strategy<Value = TensorDesc> {
    descs(0..5usize, prop::sample::select(&[0usize, 1, 2, 3, 4, 6, 8, 12][..]))
}

fn extreme() -> impl Strategy<Value = usize> {
    prop::sample::select(&[0, 1, 1, 2, 3, 1 << 31, 1 << 60, 1 << 63, usize::MAX][..])
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn sizes_and_orders_match_the_elements(desc in small_descs()) {
        let mut all = indices(&desc);
        prop_assert_eq!(desc.elements(), all.len());
        prop_assert_eq!(desc.allocated_elements(), all.iter().max().map_or(0, |last| last + 1));
        prop_assert_eq!(desc.is_row_major(), all.windows(2).all(|pair| pair[0] + 1 == pair[1]));
        let reversed: Vec<_> = (0..desc.rank()).rev().collect();
        prop_assert_eq!(desc.permute(&reversed)?.is_column_major(), desc.is_row_major());
        prop_assert_eq!(&indices(&desc.coalesce()?), &all);
        all.sort_unstable();
        prop_assert!(desc.may_overlap() || all.windows(2).all(|pair| pair[0] != pair[1]));
    }

    #[test]
    fn a_reshape_succeeds_exactly_if_strides_exist(desc in small_descs(), pick in 0..64usize) {
        let all = indices(&desc);
        prop_assume!(!all.is_empty());
        let divides = |&rows: &usize| all.len().is_multiple_of(rows);
        let divisors: Vec<_> = (1..=all.len()).filter(divides).collect();
        let rows = divisors[pick % divisors.len()];
        let sizes = [rows, 1, all.len() / rows];
        let step = |at: usize| all.get(at).map_or(0, |index| index.saturating_sub(all[0]));
        let strides = [step(sizes[2]), 0, step(1)];
        let guess = TensorDesc::strided(desc.dtype(), &sizes, &strides, all[0])?;
        let expected = (indices(&guess) == all).then_some(all.clone());
        prop_assert_eq!(desc.reshape(&sizes).ok().as_ref().map(indices), expected);
    }

    #[test]
    fn no_size_makes_a_call_panic(
        desc in descs(extreme(), extreme()),
        sizes in vec(extreme(), 0..4),
        (dim, one, other) in (0..5usize, extreme(), extreme()),
    ) {
        let made = [
            desc.narrow(dim, one, other),
            desc.broadcast(&sizes),
            desc.reshape(&sizes),
            desc.permute(&sizes),
            desc.collapse(one..dim),
            desc.coalesce(),
            desc.append(one, other),
            desc.pad(dim, one),
        ];
        for desc in made.into_iter().flatten() {
            let last: Vec<_> = desc.sizes().iter().map(|size| size.saturating_sub(1)).collect();
            let end = desc.bit_position(&last).map_or(0, |bit| bit + 6);
            prop_assert_eq!(end.div_ceil(8), desc.allocated_bytes() as u64);
            prop_assert_eq!(desc.padding(dim).is_ok(), dim < desc.rank());
            prop_assert!(!(desc.is_row_major() && desc.may_overlap()));
        }
    }
}

#[test]
fn permute_narrow_broadcast_and_append_move_no_data() -> Result<()> {
    let desc = strided(&[2, 3], &[3, 1]);
    assert_eq!(indices(&desc.permute(&[1, 0])?), [0, 3, 1, 4, 2, 5]);
    assert_eq!(strided(&[2, 3, 4], &[12, 4, 1]).permute(&[2, 0, 1])?.sizes(), [4, 2, 3]);
    assert_eq!(indices(&desc.narrow(1, 1, 2)?), [1, 2, 4, 5]);
    assert_eq!(desc.narrow(0, 2, 0)?.allocated_bytes(), 0);
    assert_eq!(indices(&desc.narrow(1, 2, 1)?.broadcast(&[1, 2, 2])?), [2, 2, 5, 5]);
    assert_eq!(desc.append(4, desc.span())?, strided(&[2, 3, 4], &[3, 1, 6]));
    Ok(())
}

#[test]
fn dimensions_collapse_in_either_order() -> Result<()> {
    assert_eq!(strided(&[2, 3, 4], &[16, 4, 1]).collapse(1..3)?, strided(&[2, 12], &[16, 1]));
    assert_eq!(strided(&[2, 3, 4], &[1, 2, 8]).collapse(0..2)?, strided(&[6, 4], &[1, 8]));
    assert_eq!(strided(&[2, 3, 0], &[1, 1, 1]).collapse(0..2)?.sizes(), [6, 0]);
    assert_eq!(strided(&[1, 1], &[5, 7]).collapse(0..2)?.sizes(), [1]);
    assert_eq!(strided(&[2, 1, 3], &[3, 9, 1]).coalesce()?, strided(&[6], &[1]));
    assert_eq!(strided(&[2, 0], &[1, 1]).reshape(&[0, 5])?.sizes(), [0, 5]);
    Ok(())
}

#[test]
fn padding_moves_the_slower_dimensions() -> Result<()> {
    let rows = TensorDesc::row_major(DType::Float4, &[2, 3, 5])?.pad(2, 8)?.pad(1, 4)?;
    assert_eq!(rows.strides(), [32, 8, 1]);
    assert_eq!([rows.padding(0)?, rows.padding(1)?, rows.padding(2)?], [0, 8, 3]);
    assert_eq!(rows.pad(2, 2)?, rows);
    assert_eq!(TensorDesc::column_major(DType::F32, &[5, 3])?.pad(0, 4)?.strides(), [1, 8]);
    assert_eq!(TensorDesc::row_major(DType::F32, &[4, 1])?.pad(1, 8)?.strides(), [8, 1]);
    assert_eq!(strided(&[7, 2, 3], &[0, 3, 1]).pad(2, 4)?.strides(), [0, 4, 1]);
    Ok(())
}

#[test]
fn a_refusal_says_why() {
    let desc = strided(&[2, 3], &[4, 1]);
    assert_refused(TensorDesc::strided(DType::U8, &[2], &[], 0), &["one stride each"]);
    assert_refused(desc.permute(&[0, 0]), &["[0, 0]", "once"]);
    assert_refused(desc.narrow(1, 2, 2), &["dimension 1", "float6 [2, 3]"]);
    assert_refused(desc.narrow(2, 0, 0), &["no dimension 2"]);
    assert_refused(desc.broadcast(&[2, 4]), &["dimension 1 is neither 1 nor 4"]);
    assert_refused(desc.reshape(&[7]), &["6 elements, not 7"]);
    assert_refused(desc.reshape(&[6]), &["copy"]);
    assert_refused(desc.collapse(0..2), &["0..2", "evenly"]);
    assert_refused(desc.pad(0, 0), &["multiple of 0"]);
}
