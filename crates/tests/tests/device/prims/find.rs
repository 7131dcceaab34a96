use warpwave::prims::pred::Predicate;

use crate::support::sorting::Entry;
use crate::support::*;

/// Zeros, with ones at `first` and at a few places after it.
fn marked(dtype: DType, len: usize, first: usize) -> Data {
    let is_marked = |at: usize| at >= first && ((at - first) % 1021).is_multiple_of(67);
    Data::indices(dtype, &(0..len).map(|at| is_marked(at).into()).collect::<Vec<_>>())
}

fn check(stream: &Stream, dtype: DType, len: usize, first: usize) {
    let items = marked(dtype, len, first).upload(stream);
    let found = prims::find(&items, pred::ne(Dyn::from_bits(dtype, 0))).unwrap().read();
    assert_eq!(found, Ok(if first < len { first as u64 } else { u64::MAX }), "{len} x {dtype}");
}

#[apply(every_device)]
fn the_first_of_many_is_found_wherever_it_is(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::U8, DType::F32, DType::I64] {
        let tile = 256 * 64 / dtype.container_bytes() as usize;
        for len in [0, 1, tile, 2 * tile + 9] {
            for first in [0, 17, tile - 1, tile, len.saturating_sub(1), len] {
                check(&stream, dtype, len, first);
            }
        }
    }
    for_all((0..100_000usize, 0..100_000usize), |(len, first)| {
        check(&stream, DType::I64, len, first)
    });
}

#[apply(every_device)]
fn every_kind_of_predicate_finds(device: Device) {
    let stream = device.stream().unwrap();
    let entries: Vec<_> = (0..5000).map(|id| Entry { score: 0.0, group: 0, tag: 0, id }).collect();
    let (entries, flags) = (stream.upload(&entries).unwrap(), marked(DType::U8, 5000, 4100));
    let (flags, mut mask) = (flags.upload(&stream), [0u8; 626]);
    mask[500] = 0b100;
    let mask = stream.upload(&mask).unwrap();
    // SAFETY: it reads only its operands.
    let own = unsafe { Predicate::new("x.id > least") }.arg("least", 3000u32);
    let stencil = pred::on(&flags, pred::ne(Dyn::from(0u8)));
    let mut index = stream.scalar(0i32).unwrap();
    for (predicate, wanted) in
        [(own, 3001), (pred::flags(&flags), 4100), (stencil, 4100), (pred::bits(&mask, 1), 4001)]
    {
        prims::find_into(&entries, predicate, &mut index).unwrap();
        assert_eq!(index.read(), Ok(wanted));
    }
}

#[apply(every_device)]
fn a_graph_finds_nothing_past_the_length(device: Device) {
    let stream = device.stream().unwrap();
    let (items, mut len) =
        (marked(DType::U32, 9000, 5001).upload(&stream), stream.scalar(0).unwrap());
    let find = || prims::find(items.slice(1..)?.with_len(&len)?, pred::ne(Dyn::from(0u32)));
    let (graph, index) = stream.capture(find).unwrap();
    for (count, wanted) in [(99_999, 5000), (5000, u64::MAX), (5001, 5000), (0, u64::MAX)] {
        len.set(count).unwrap();
        graph.launch().unwrap();
        assert_eq!(index.read(), Ok(wanted));
    }
}

#[apply(every_device)]
fn padding_is_never_found(device: Device) {
    let ones = device.stream().unwrap().upload(&[1u32; 5]).unwrap();
    assert_eq!(prims::find(&ones, pred::eq(0)).unwrap().read(), Ok(u64::MAX));
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn find(device: Device) {
        check(&device.stream().unwrap(), DType::F32, 9000, 5000);
    }
}
