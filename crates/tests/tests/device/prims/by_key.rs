use warpwave::prims::func::Equality;
use warpwave::prims::op::Op;
use warpwave::prims::{Runs, ScanByKey};

use super::fold::{exact_pattern, identity, running};
use super::placed::{Placed, Step, keys_in_runs, keys_with_a_crowded_patch, runs_of};
use crate::support::*;

fn check(stream: &Stream, keys: &Data, dtype: DType, op: Op, is_awkward: bool) {
    let context = format!("{op:?} of {} {dtype} by {}", keys.len(), keys.dtype);
    let values = Data::new(dtype, keys.len(), exact_pattern(dtype, op, Pattern::Numbers), 1);
    let (mut totals, mut inclusive, mut exclusive) = (Vec::new(), Vec::new(), Vec::new());
    let runs = runs_of(keys);
    for run in &runs {
        let terms = Data::of(dtype, values.items[run.clone()].iter().copied());
        let results = running(&terms, op, identity(dtype, op));
        totals.push(results[run.len()]);
        inclusive.extend(&results[1..]);
        exclusive.extend(&results[..run.len()]);
    }

    let placed = [keys, &values].map(|data| Placed::new(stream, data, is_awkward));
    let (by, of) = (placed[0].slice(), placed[1].slice());
    let (found_keys, found_totals) = prims::reduce_by_key(by, of, op).unwrap();
    keys.gather(&runs.iter().map(|run| run.start).collect::<Vec<_>>())
        .assert_in(found_keys, &context);
    Data::of(dtype, totals).assert_computed_in(found_totals, &context);
    let found = prims::inclusive_scan_by_key(by, of, op).unwrap();
    Data::of(dtype, inclusive).assert_computed_in(found, &context);
    let found = prims::exclusive_scan_by_key(by, of, op).unwrap();
    Data::of(dtype, exclusive).assert_computed_in(found, &context);
}

/// Composes steps in runs of keys with one quotient by 16.
fn check_steps(stream: &Stream, len: usize, longest: usize) {
    let mut random = fastrand::Rng::with_seed(longest as u64);
    let lens: Vec<_> = (0..len).map(|_| random.usize(1..=longest)).collect();
    let runs = (0..).zip(lens).flat_map(|(run, len)| std::iter::repeat_n(run * 16, len));
    let keys: Vec<u32> = runs.take(len).map(|key: u32| key + random.u32(..16)).collect();
    let (steps, initial) = (Step::random(len), Step { scale: 3, shift: 5, count: 0 });

    let (mut totals, mut scanned) = (Vec::new(), Vec::new());
    for run in keys.chunk_by(|a, b| a / 16 == b / 16) {
        let mut total = Step::NONE;
        for &step in &steps[scanned.len()..][..run.len()] {
            scanned.push(initial.then(total));
            total = total.then(step);
        }
        totals.push(total);
    }

    // SAFETY: it reads only its operands, and is given no divisor of 0.
    let same = unsafe { Equality::new("a / n == b / n") }.arg("n", 16u32);
    let (keys, mut values) = (stream.upload(&keys).unwrap(), stream.upload(&steps).unwrap());
    let (_, found) = Runs::new().by(&same).reduce(&keys, &values, Step::operator()).unwrap();
    assert!(found.to_vec().unwrap() == totals, "{len} in runs of up to {longest}");
    let scan = ScanByKey::exclusive(Step::operator()).initial(initial).by(&same);
    scan.run_in_place(&keys, &mut values).unwrap();
    assert!(values.to_vec().unwrap() == scanned, "{len} in runs of up to {longest}");
}

#[apply(every_device)]
fn around_tile_edges(device: Device) {
    use DType::*;
    let stream = device.stream().unwrap();
    for (key, value, op) in [(U32, F32, op::Sum), (F64, I8, op::Min), (U8, F16, op::Sum)] {
        for (case, len) in edge_lens(&device, "by key", key, Some(value)).into_iter().enumerate() {
            let keys = keys_in_runs(key, len, [8, 1, 300, 100_000][case % 4], 2);
            check(&stream, &keys, value, op, case % 3 == 0);
        }
    }
}

#[apply(every_device)]
fn any_runs_are_like_the_reference(device: Device) {
    let stream = device.stream().unwrap();
    for_all(
        (0..14_000usize, 0..14u32, any::<bool>(), any::<u64>()),
        |(len, log, is_awkward, seed)| {
            let keys = keys_in_runs(DType::U32, len, 1 << log, seed);
            check(&stream, &keys, DType::F32, op::Sum, is_awkward);
        },
    );
}

#[apply(every_device)]
fn an_operator_need_not_commute(device: Device) {
    let stream = device.stream().unwrap();
    [3, 200, 9000].into_iter().for_each(|longest| check_steps(&stream, 20_000, longest));
}

#[test]
fn few_blocks_carry_a_run_over_several_groups_of_tiles() {
    let stream = shared("emu:rdna,seed=3,max_blocks=5").stream().unwrap();
    check_steps(&stream, 180_000, 150_000);
}

#[test]
fn the_tiles_of_longer_inputs_have_more_batches() {
    let stream = shared("emu:wave32,seed=6,multiprocessors=1").stream().unwrap();
    for (longest, len) in [(1, 30_000), (9, 40_000)] {
        check(
            &stream,
            &keys_in_runs(DType::U32, len, longest, 3),
            DType::F32,
            op::Sum,
            longest == 9,
        );
        check_steps(&stream, len / 2, longest);
    }
    check(&stream, &keys_with_a_crowded_patch(DType::U32), DType::F32, op::Sum, false);
}

#[test]
fn float_sums_have_the_same_bits_under_any_capacity() {
    let stream = shared("emu:wave32,seed=6,multiprocessors=1").stream().unwrap();
    let keys: Vec<u32> = (0..400_000).map(|at| at / 7000).collect();
    let values: Vec<_> = (1..=400_000).map(|at| (at as f32).sin()).collect();
    let (keys, values) = (stream.upload(&keys).unwrap(), stream.upload(&values).unwrap());
    let sum =
        |keys, values| prims::reduce_by_key(keys, values, op::Sum).unwrap().1.to_vec().unwrap();
    // In one round of tiles, and in two.
    let lens = [9000, 130_000].map(|len| (len, stream.scalar(len as u64).unwrap()));
    for (len, on_device) in &lens {
        assert_eq!(
            sum(keys.as_slice().with_len(on_device).unwrap(), values.as_slice()),
            sum(keys.slice(..*len).unwrap(), values.slice(..*len).unwrap())
        );
    }
}

#[apply(every_device)]
fn float_sums_have_the_same_bits_at_any_address(device: Device) {
    let stream = device.stream().unwrap();
    let keys = keys_in_runs(DType::U32, 30_000, 20_000, 1);
    let values = Data::of(DType::F32, (1..=30_000).map(|at| (1.0 / at as f32).into()));
    let results = [false, true].map(|is_awkward| {
        let [keys, values] = [&keys, &values].map(|data| Placed::new(&stream, data, is_awkward));
        let (_, totals) = prims::reduce_by_key(keys.slice(), values.slice(), op::Sum).unwrap();
        let sums = prims::inclusive_scan_by_key(keys.slice(), values.slice(), op::Sum).unwrap();
        (totals.to_bytes().unwrap(), sums.to_bytes().unwrap())
    });
    assert!(results[0] == results[1]);
}

#[apply(every_device)]
fn small_outputs_get_the_first_runs_and_bad_operands_are_refused(device: Device) {
    let stream = device.stream().unwrap();
    let keys = stream.upload(&[4u32, 4, 5, 6]).unwrap();
    let values = stream.upload(&[1f32, 2.0, 4.0, 8.0]).unwrap();
    let (mut firsts, mut totals) =
        (stream.zeros::<u32>(3).unwrap(), stream.zeros::<f32>(3).unwrap());
    let (mut runs, room) = (stream.scalar(0u64).unwrap(), totals.slice_mut(..2).unwrap());
    Runs::new().reduce_into(&keys, &values, op::Sum, &mut firsts, room, &mut runs).unwrap();
    assert_fails!(stream.synchronize(), Error::Fault(cause) if cause.contains("too little room"));
    assert_eq!((totals.to_vec().unwrap(), runs.read().unwrap()), (vec![3.0, 4.0, 0.0], 3));

    assert_fails!(prims::reduce_by_key(&keys, &totals, op::Sum), Error::Length { .. });
    assert_fails!(prims::reduce_by_key(&keys, &values, op::BitOr), Error::Type { .. });
    let outcome = ScanByKey::inclusive(op::Sum).run_into(&keys, &values, &mut totals);
    assert_fails!(outcome, Error::Length { .. });
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn reduce_and_scan(device: Device) {
        let len = len_of_tiles(&device, "by key", DType::U32, 2);
        let keys = keys_in_runs(DType::U32, len, 50, 1);
        check(&device.stream().unwrap(), &keys, DType::F32, op::Sum, false);
    }
}
