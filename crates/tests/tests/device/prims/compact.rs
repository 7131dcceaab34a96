//! The compaction's policies beyond flags and comparisons, which `select.rs` has.

use warpwave::prims::Runs;
use warpwave::prims::func::{Equality, Map};
use warpwave::prims::pred::Predicate;

use super::placed::{Placed, Step, keys_in_runs, keys_with_a_crowded_patch, runs_of};
use crate::support::*;

fn indices_where(len: usize, holds: impl Fn(usize) -> bool) -> Vec<usize> {
    (0..len).filter(|&at| holds(at)).collect()
}

fn random_words(len: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.u32(..1000)).collect()
}

fn filtered(items: &[u32], holds: impl Fn(u32) -> bool) -> Vec<u32> {
    items.iter().copied().filter(|&item| holds(item)).collect()
}

fn check_bits(stream: &Stream, data: &Data, offset: usize, is_awkward: bool) {
    let input = Placed::new(stream, data, is_awkward);
    let mut mask = vec![0; (offset + input.slice().capacity()).div_ceil(8)];
    fastrand::Rng::with_seed(offset as u64).fill(&mut mask);
    let kept =
        indices_where(data.len(), |at| mask[(offset + at) / 8] >> ((offset + at) % 8) & 1 == 1);

    let (mask, context) = (stream.upload(&mask).unwrap(), format!("{} from {offset}", data.len()));
    let bits = pred::bits(&mask, offset);
    data.gather(&kept).assert_in(prims::select(input.slice(), &bits).unwrap(), &context);
    let indices = prims::select_indices(input.slice(), &bits).unwrap();
    Data::indices(DType::U64, &kept).assert_in(indices.erase(), &context);
}

fn check_partitions(stream: &Stream, len: usize, low: u32, high: u32) {
    let items = random_words(len);
    let input = stream.upload(&items).unwrap();
    let (passed, others) = prims::partition(&input, pred::lt(low)).unwrap();
    assert!(passed.to_vec().unwrap() == filtered(&items, |x| x < low), "{len}");
    assert!(others.to_vec().unwrap() == filtered(&items, |x| x >= low), "{len}");

    // The first part takes the items that pass both.
    let (first, second, rest) = prims::partition3(&input, pred::lt(low), pred::lt(high)).unwrap();
    assert!(first.to_vec().unwrap() == filtered(&items, |x| x < low), "{len}");
    assert!(second.to_vec().unwrap() == filtered(&items, |x| (low..high).contains(&x)), "{len}");
    assert!(rest.to_vec().unwrap() == filtered(&items, |x| x >= high), "{len}");
}

fn check_in_place(stream: &Stream, len: usize, least: u32) {
    let items = random_words(len);
    let (mut buffer, mut kept) = (stream.upload(&items).unwrap(), stream.scalar(9u64).unwrap());
    prims::select_in_place(&mut buffer, pred::ge(least), &mut kept).unwrap();
    let mut wanted = filtered(&items, |x| x >= least);
    assert_eq!(kept.read(), Ok(wanted.len() as u64));
    wanted.extend(&items[wanted.len()..]);
    assert!(buffer.to_vec().unwrap() == wanted, "{len}");
}

fn check_runs(stream: &Stream, keys: &Data, is_awkward: bool) {
    let context = format!("{} of {}", keys.len(), keys.dtype);
    let column = |runs: &[std::ops::Range<usize>]| -> (Vec<_>, Vec<_>) {
        runs.iter().map(|run| (run.start, run.len())).unzip()
    };
    let mut runs = runs_of(keys);
    let (starts, lengths) = column(&runs);
    let placed = Placed::new(stream, keys, is_awkward);
    let (input, firsts) = (placed.slice(), keys.gather(&starts));
    firsts.assert_in(prims::unique(input).unwrap(), &context);

    let positions = stream.upload(&(0..input.capacity() as u32).collect::<Vec<_>>()).unwrap();
    let (found_keys, found_starts) = prims::unique_by_key(input, &positions).unwrap();
    firsts.assert_in(found_keys, &context);
    Data::indices(DType::U32, &starts).assert_in(found_starts.erase(), &context);

    let (found_keys, found_lengths) = prims::run_length_encode(input).unwrap();
    firsts.assert_in(found_keys, &context);
    Data::indices(DType::U64, &lengths).assert_in(found_lengths.erase(), &context);

    runs.retain(|run| run.len() > 1);
    let (starts, lengths) = column(&runs);
    let (found_starts, found_lengths) = Runs::new().non_trivial(input).unwrap();
    Data::indices(DType::U64, &starts).assert_in(found_starts.erase(), &context);
    Data::indices(DType::U64, &lengths).assert_in(found_lengths.erase(), &context);
}

#[apply(every_device)]
fn a_bit_mask_starts_at_any_bit(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::U8, DType::F32] {
        for (offset, len) in edge_lens(&device, "select", dtype, None).into_iter().enumerate() {
            check_bits(&stream, &Data::new(dtype, len, Pattern::Wild, 1), offset, offset % 3 == 0);
        }
    }
}

#[apply(every_device)]
fn partitions_and_select_in_place_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    let bounds = [(300, 700), (0, 0), (0, 1000), (1000, 1000), (2, 998)].into_iter().cycle();
    for (len, (low, high)) in edge_lens(&device, "select", DType::U32, None).into_iter().zip(bounds)
    {
        check_partitions(&stream, len, low, high);
        check_in_place(&stream, len, low);
    }
}

#[apply(every_device)]
fn runs_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::I8, DType::F32] {
        let lens = edge_lens(&device, "select", dtype, Some(DType::U32));
        for (case, len) in lens.into_iter().enumerate() {
            let keys = keys_in_runs(dtype, len, [2, 1, 9, 100_000][case % 4], 3);
            check_runs(&stream, &keys, case % 3 == 0);
        }
    }
}

#[apply(every_device)]
fn any_runs_are_like_the_reference(device: Device) {
    let stream = device.stream().unwrap();
    for_all(
        (0..14_000usize, 0..14u32, any::<bool>(), any::<u64>()),
        |(len, log, is_awkward, seed)| {
            check_runs(&stream, &keys_in_runs(DType::F32, len, 1 << log, seed), is_awkward);
        },
    );
}

#[test]
fn few_blocks_look_back_over_several_groups_of_tiles() {
    let device = shared("emu:rdna,seed=3,max_blocks=5");
    let (stream, len) = (device.stream().unwrap(), len_of_tiles(&device, "select", DType::U32, 34));
    check_partitions(&stream, len, 300, 700);
    check_in_place(&stream, len, 3);
    check_runs(&stream, &keys_in_runs(DType::F32, len, 20_000, 4), false);
}

#[test]
fn the_tiles_of_longer_inputs_have_more_batches() {
    let device = shared("emu:wave32,seed=6,multiprocessors=1");
    let stream = device.stream().unwrap();
    for (tiles, longest) in [(9, 300), (17, 2)] {
        let len = len_of_tiles(&device, "select", DType::U32, tiles);
        check_in_place(&stream, len, 300);
        check_bits(&stream, &Data::new(DType::F32, len, Pattern::Wild, 1), tiles, tiles == 9);
        // More pass than there is room to stage.
        let items = random_words(len);
        let kept = prims::select(stream.upload(&items).unwrap(), pred::ge(50)).unwrap();
        assert!(kept.to_vec().unwrap() == filtered(&items, |x| x >= 50), "{len}");
        check_runs(&stream, &keys_in_runs(DType::F32, len, longest, 5), tiles == 9);
    }
    check_runs(&stream, &keys_with_a_crowded_patch(DType::F32), false);
}

#[apply(every_device)]
fn each_nan_is_a_run_and_the_zeros_are_one(device: Device) {
    let stream = device.stream().unwrap();
    let encode = |keys: &[f32]| {
        let (keys, lengths) = prims::run_length_encode(stream.upload(keys).unwrap()).unwrap();
        let bits: Vec<_> = keys.to_vec().unwrap().into_iter().map(f32::to_bits).collect();
        (bits, lengths.to_vec().unwrap())
    };
    let (nan, zero) = (f32::NAN.to_bits(), (-0f32).to_bits());
    assert_eq!(encode(&[f32::NAN]), (vec![nan], vec![1]));
    assert_eq!(encode(&[-0.0, 0.0, f32::NAN, f32::NAN]), (vec![zero, nan, nan], vec![2, 1, 1]));
}

#[apply(every_device)]
fn own_functions_stencils_and_types(device: Device) {
    let stream = device.stream().unwrap();
    let words = random_words(len_of_tiles(&device, "select", DType::U32, 1));
    let steps = Step::random(words.len());
    let (input, records) = (stream.upload(&words).unwrap(), stream.upload(&steps).unwrap());
    // SAFETY: they read only their operands, and divide by no zero.
    let (multiple, is_even, same_hundred, to_step) = unsafe {
        (
            Predicate::<u32>::new("x % n == 0"),
            Predicate::<Step>::new("x.shift % 2 == 0"),
            Equality::<u32>::new("a / 100 == b / 100"),
            Map::<u32, Step>::new("Step{1, u16(x + 2), 7}"),
        )
    };

    let kept = prims::select(&records, pred::on(&input, multiple).arg("n", 3u32)).unwrap();
    let wanted = indices_where(words.len(), |at| words[at].is_multiple_of(3));
    assert!(kept.to_vec().unwrap().into_iter().eq(wanted.iter().map(|&at| steps[at])));

    let mapped = prims::select_mapped(&input, &to_step, &is_even).unwrap().to_vec().unwrap();
    let step = |word: u32| Step { scale: 1, shift: word as u16 + 2, count: 7 };
    assert!(mapped.into_iter().eq(filtered(&words, |x| x % 2 == 0).into_iter().map(step)));

    let firsts = Runs::new().by(&same_hundred).unique(&input).unwrap().to_vec().unwrap();
    assert!(firsts.into_iter().eq(words.chunk_by(|a, b| a / 100 == b / 100).map(|run| run[0])));

    let twice: Vec<_> = steps.iter().flat_map(|&step| [step; 2]).collect();
    assert!(prims::unique(stream.upload(&twice).unwrap()).unwrap().to_vec().unwrap() == steps);
}

#[apply(every_device)]
fn booleans_are_equal_if_both_are_true(device: Device) {
    let flags = device.stream().unwrap().upload_bytes(DType::Bool, &[1, 2, 0, 0, 1]).unwrap();
    assert_eq!(prims::unique(&flags).unwrap().to_bytes().unwrap(), [1, 0, 1]);
}

#[apply(every_device)]
fn small_outputs_get_the_first_results_and_the_next_wait_fails(device: Device) {
    let stream = device.stream().unwrap();
    let keys = stream.upload(&[4u32, 4, 5, 6, 6, 6, 7, 7]).unwrap();
    let (mut a, mut b) = (stream.zeros::<u32>(4).unwrap(), stream.zeros::<u32>(4).unwrap());
    let mut counts = stream.zeros::<u64>(2).unwrap();
    let results = |a: &Buffer<u32>, b: &Buffer<u32>, counts: &Buffer<u64>| {
        assert_fails!(stream.synchronize(), Error::Fault(cause) if cause.contains("too little"));
        (a.to_vec().unwrap(), b.to_vec().unwrap(), counts.to_vec().unwrap())
    };

    let (keys_room, runs) = (a.slice_mut(..2).unwrap(), counts.slice_mut(..1).unwrap());
    Runs::new().encode_into(&keys, keys_room, b.slice_mut(..3).unwrap(), runs).unwrap();
    assert_eq!(results(&a, &b, &counts), (vec![4, 5, 0, 0], vec![2, 1, 3, 0], vec![4, 0]));

    let (offsets, runs) = (a.slice_mut(..2).unwrap(), counts.slice_mut(..1).unwrap());
    Runs::new().non_trivial_into(&keys, offsets, &mut b, runs).unwrap();
    assert_eq!(results(&a, &b, &counts), (vec![0, 3, 0, 0], vec![2, 3, 2, 0], vec![3, 0]));

    prims::partition_into(&keys, pred::gt(6), &mut a, b.slice_mut(..3).unwrap(), &mut counts)
        .unwrap();
    assert_eq!(results(&a, &b, &counts), (vec![7, 7, 0, 0], vec![4, 4, 5, 0], vec![2, 6]));
}

#[apply(every_device)]
fn bad_operands_are_refused(device: Device) {
    let stream = device.stream().unwrap();
    let (items, byte) = (stream.upload(&[1u32, 2]).unwrap(), stream.upload(&[1u8]).unwrap());
    let (room, count) = (|| stream.zeros::<u32>(2).unwrap(), || stream.scalar(0u64).unwrap());
    for offset in [7, usize::MAX] {
        assert_fails!(prims::select(&items, pred::bits(&byte, offset)), Error::Length { .. });
    }
    assert_fails!(prims::select(&items, pred::bits(&items, 0)), Error::Type { .. });
    assert_fails!(prims::select(&items, pred::on(&byte, pred::gt(0))), Error::Length { .. });
    assert_fails!(prims::unique_by_key(&items, &byte), Error::Length { .. });
    let one_count = prims::partition_into(&items, pred::gt(0), room(), room(), count());
    assert_fails!(one_count, Error::Length { expected: 2, .. });
    let floats = stream.zeros::<f32>(2).unwrap();
    assert_fails!(
        prims::select_indices_into(&items, pred::gt(0), floats, count()),
        Error::Type { .. }
    );
    let elsewhere = device.stream().unwrap().zeros::<u32>(2).unwrap();
    let outcome = Runs::new().encode_into(&items, room(), elsewhere, count());
    assert_fails!(outcome, Error::StreamMismatch { .. });
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn every_policy(device: Device) {
        let (stream, len) =
            (device.stream().unwrap(), len_of_tiles(&device, "select", DType::U32, 2));
        check_bits(&stream, &Data::new(DType::F32, len, Pattern::Wild, 1), 3, false);
        check_partitions(&stream, len, 300, 700);
        check_in_place(&stream, len, 500);
        check_runs(&stream, &keys_in_runs(DType::F32, len, 4, 1), false);
    }
}
