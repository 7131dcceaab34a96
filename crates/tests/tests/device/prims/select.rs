use warpwave::prims::pred::Predicate;

use crate::support::data::{Number, number};
use crate::support::*;

type Comparison = (fn(Dyn) -> Predicate<'static, Dyn>, fn(&Number, &Number) -> bool);

const COMPARISONS: [Comparison; 6] = [
    (pred::lt, Number::lt),
    (pred::le, Number::le),
    (pred::gt, Number::gt),
    (pred::ge, Number::ge),
    (pred::eq, Number::eq),
    (pred::ne, Number::ne),
];

fn check_flags(stream: &Stream, data: &Data, percent_kept: u32) {
    let mut random = fastrand::Rng::with_seed(data.len() as u64);
    let flag = |_| if random.u32(..100) < percent_kept { random.u8(1..) } else { 0 };
    let flags: Vec<u8> = (0..data.len()).map(flag).collect();
    let kept: Vec<_> = (0..data.len()).filter(|&at| flags[at] != 0).collect();

    let flags = stream.upload(&flags).unwrap();
    let selected = prims::select(data.upload(stream), pred::flags(&flags)).unwrap();
    data.gather(&kept).assert_in(&selected, &format!("{percent_kept}% of {}", data.len()));
}

fn check_comparison(stream: &Stream, data: &Data, (predicate, holds): Comparison, operand: Dyn) {
    let kept = data.items.iter().copied().filter(|&item| holds(&number(item), &number(operand)));
    let selected = prims::select(data.upload(stream), predicate(operand)).unwrap();
    Data::of(data.dtype, kept).assert_in(&selected, &format!("{:?}", predicate(operand)));
}

#[apply(every_device)]
fn by_flags_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::I8, DType::BF16, DType::F32, DType::U64] {
        for len in edge_lens(&device, "select", dtype, None) {
            let data = Data::new(dtype, len, Pattern::Wild, 1);
            [0, 50, 100].into_iter().for_each(|percent| check_flags(&stream, &data, percent));
        }
    }
}

#[apply(every_device)]
fn by_comparison_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in NUMBERS {
        let lens = edge_lens(&device, "select", dtype, None);
        for (len, comparison) in lens.into_iter().zip(COMPARISONS.into_iter().cycle()) {
            // Zero is also what pads the last tile.
            let zero = Dyn::from_bits(dtype, 0);
            check_comparison(&stream, &Data::new(dtype, len, Pattern::Wild, 2), comparison, zero);
        }
    }
}

#[apply(every_device)]
fn any_comparison_selects_like_the_reference(device: Device) {
    let stream = device.stream().unwrap();
    let cases = (0..NUMBERS.len(), 0..6usize, 1..60_000usize, Pattern::any(), any::<u64>());
    for_all(cases, |(dtype, comparison, len, pattern, seed)| {
        let data = Data::new(NUMBERS[dtype], len, pattern, seed);
        check_comparison(&stream, &data, COMPARISONS[comparison], data.items[len / 2]);
    });
}

#[apply(every_device)]
fn the_look_back_spans_several_groups_of_tiles(device: Device) {
    let tiles = 2 * device.target().wave_size as usize + 3;
    let len = len_of_tiles(&device, "select", DType::U32, tiles);
    check_flags(&device.stream().unwrap(), &Data::new(DType::U32, len, Pattern::Rising, 0), 37);
}

#[apply(every_device)]
fn a_small_output_gets_the_first_items_and_the_next_wait_fails(device: Device) {
    let stream = device.stream().unwrap();
    let input = stream.upload(&(0..50_000u32).collect::<Vec<_>>()).unwrap();
    let (mut output, mut kept) = (stream.zeros::<u32>(5).unwrap(), stream.scalar(0u64).unwrap());

    prims::select_into(&input, pred::ge(49_997), output.slice_mut(..3).unwrap(), &mut kept)
        .unwrap();
    assert_eq!(kept.read(), Ok(3));

    prims::select_into(&input, pred::ge(10), output.slice_mut(..3).unwrap(), &mut kept).unwrap();
    assert_fails!(stream.synchronize(), Error::Fault(cause) if cause.contains("too little room"));
    assert_eq!((output.to_vec().unwrap(), kept.read().unwrap()), (vec![10, 11, 12, 0, 0], 49_990));
}

#[apply(every_device)]
fn bad_operands_are_refused(device: Device) {
    let stream = device.stream().unwrap();
    let items = stream.upload(&[1u32, 2]).unwrap();
    let short = stream.upload(&[1u8]).unwrap();
    assert_fails!(prims::select(&items, pred::flags(&short)), Error::Length { found: 1, .. });
    assert_fails!(prims::select(&items, pred::flags(&items)), Error::Type { .. });
    assert_fails!(prims::select(items.erase(), pred::gt(1.0f32.into())), Error::Type { .. });
}
