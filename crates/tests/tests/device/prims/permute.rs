use crate::support::sorting::{Entry, noise};
use crate::support::*;

fn check(stream: &Stream, item: DType, index: DType, len: usize, seed: u64) {
    let context = format!("{len} x {item} by {index}");
    let mut random = fastrand::Rng::with_seed(seed);
    let reach = (len + 3).min(1 << (index.bits().min(32) - 1));
    let table = noise(item, reach, seed);

    let picks: Vec<_> = (0..len).map(|_| random.usize(..reach)).collect();
    let found = prims::gather(table.upload(stream), Data::indices(index, &picks).upload(stream));
    table.gather(&picks).assert_in(found.unwrap(), &context);

    let mut places: Vec<_> = (0..reach).collect();
    random.shuffle(&mut places);
    places.truncate(len);
    let input = noise(item, places.len(), seed + 1);
    let (mut output, mut wanted) = (table.upload(stream), table);
    places.iter().zip(&input.items).for_each(|(&place, &item)| wanted.items[place] = item);
    let places = Data::indices(index, &places).upload(stream);
    prims::scatter(input.upload(stream), places, &mut output).unwrap();
    wanted.assert_in(&output, &context);
}

#[apply(every_device)]
fn items_and_indices_of_every_size_around_tile_edges(device: Device) {
    use DType::*;
    let stream = device.stream().unwrap();
    for (item, indices) in
        [(U8, [U64, I64]), (BF16, [U8, I8]), (F32, [U32, I32]), (I64, [U16, I16])]
    {
        for (len, seed) in [0, 1, 255, 257, 1023, 1024, 1025, 3000].into_iter().zip(0..) {
            indices.into_iter().for_each(|index| check(&stream, item, index, len, seed));
        }
    }
}

#[apply(every_device)]
fn structs_move_whole_across_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for len in [1, 341, 342, 2000] {
        check(&stream, Entry::DTYPE, DType::U32, len, 1);
        check(&stream, DType::U128, DType::U32, len, 2);
    }
}

#[test]
fn a_launch_with_fewer_blocks_than_tiles_is_complete() {
    check(
        &shared("emu:rdna,seed=3,max_blocks=2").stream().unwrap(),
        DType::F32,
        DType::U32,
        5000,
        1,
    );
}

#[apply(every_device)]
fn bad_indices_are_skipped_and_reported(device: Device) {
    let stream = device.stream().unwrap();
    let three = stream.upload(&[5u32, 6, 7]).unwrap();
    for bad in [3, -1, i32::MIN, i32::MAX] {
        let indices = stream.upload(&[2, bad, 0]).unwrap();
        let mut output = stream.zeros::<u32>(3).unwrap();
        prims::gather_into(&three, &indices, &mut output).unwrap();
        assert_fails!(stream.synchronize(), Error::Fault(_));
        assert_eq!(output.to_vec().unwrap(), [7, 0, 5]);

        let mut output = stream.zeros::<u32>(5).unwrap();
        prims::scatter(&three, &indices, output.slice_mut(1..4).unwrap()).unwrap();
        assert_fails!(stream.synchronize(), Error::Fault(_));
        assert_eq!(output.to_vec().unwrap(), [0, 7, 0, 5, 0]);
    }

    // As a byte, -1 would be in range. Nothing is in range of no items.
    for (len, index) in [(300, -1i8), (0, 0)] {
        prims::gather(stream.zeros::<u16>(len).unwrap(), stream.upload(&[index]).unwrap()).unwrap();
        assert_fails!(stream.synchronize(), Error::Fault(_));
    }
}

#[apply(every_device)]
fn a_graph_of_gather_and_scatter_follows_a_length(device: Device) {
    let stream = device.stream().unwrap();
    let items = stream.upload(&[0u32, 5, 6, 7]).unwrap();
    let (indices, mut len) = (stream.upload(&[2u32, 0, 1, 9]).unwrap(), stream.scalar(0).unwrap());
    let (graph, (gathered, back)) = stream
        .capture(|| {
            let gathered = prims::gather(items.slice(1..)?, indices.as_slice().with_len(&len)?)?;
            let mut back = stream.zeros(3)?;
            prims::scatter(&gathered, &indices, &mut back)?;
            Ok((gathered, back))
        })
        .unwrap();
    for (count, wanted) in [(3, [5, 6, 7]), (0, [0; 3]), (2, [5, 0, 7])] {
        len.set(count as u64).unwrap();
        graph.launch().unwrap();
        assert_eq!(gathered.to_vec().unwrap(), [7, 5, 6][..count]);
        assert_eq!(back.to_vec().unwrap(), wanted);
    }
}

#[apply(every_device)]
fn rows_of_any_length_move_whole(device: Device) {
    let stream = device.stream().unwrap();
    for row_len in [0, 1, 3, 5, 1027] {
        let items: Vec<u32> = (0..5 * row_len as u32).collect();
        let row = |index: u32| &items[index as usize * row_len..][..row_len];
        let (table, picks) = (stream.upload(&items).unwrap(), [4u32, 0, 3, 1]);
        let indices = stream.upload(&picks).unwrap();
        let gathered = prims::gather_rows(&table, row_len, &indices).unwrap();
        assert_eq!(gathered.to_vec().unwrap(), picks.map(row).concat());

        let two = stream.scalar(2).unwrap();
        let first_two = indices.as_slice().with_len(&two).unwrap();
        let gathered = prims::gather_rows(&table, row_len, first_two).unwrap();
        assert_eq!(gathered.to_vec().unwrap(), [row(4), row(0)].concat());

        let mut back = stream.zeros(items.len()).unwrap();
        prims::scatter_rows(&gathered, row_len, &indices, &mut back).unwrap();
        assert_eq!(back.to_vec().unwrap(), [row(0), &vec![0; 3 * row_len], row(4)].concat());
    }
}

#[apply(every_device)]
fn bad_rows_are_refused_or_skipped(device: Device) {
    let stream = device.stream().unwrap();
    let (six, indices) = (stream.upload(&[7u32; 6]).unwrap(), stream.upload(&[0u32, 2]).unwrap());
    let (none, mut output) = (six.slice(..0).unwrap(), stream.zeros::<u32>(6).unwrap());
    for row_len in [0, 4, usize::MAX] {
        assert_fails!(prims::gather_rows(&six, row_len, &indices), Error::Invalid(_));
    }
    assert_fails!(prims::gather_rows(none, 1 << 29, none), Error::Invalid(_));
    assert_fails!(prims::gather_rows_into(&six, 2, &indices, &mut output), Error::Length { .. });
    assert_fails!(prims::scatter_rows(&six, 2, &indices, &mut output), Error::Length { .. });
    let five = output.slice_mut(1..).unwrap();
    assert_fails!(prims::scatter_rows(&six, 3, &indices, five), Error::Invalid(_));

    // Index 2 names an item of both, but no row of the output and a part of one of the input.
    prims::scatter_rows(&six, 3, &indices, &mut output).unwrap();
    assert_fails!(stream.synchronize(), Error::Fault(_));
    assert_eq!(output.to_vec().unwrap(), [7, 7, 7, 0, 0, 0]);
    let len = stream.scalar(5).unwrap();
    prims::gather_rows(six.as_slice().with_len(&len).unwrap(), 2, &indices).unwrap();
    assert_fails!(stream.synchronize(), Error::Fault(_));
}

#[apply(every_device)]
fn bad_operands_are_refused(device: Device) {
    let stream = device.stream().unwrap();
    let (two, floats) = (stream.upload(&[1u32, 0]).unwrap(), stream.upload(&[1f32]).unwrap());
    let mut three = stream.zeros::<u32>(3).unwrap();
    assert_fails!(prims::gather(&two, &floats), Error::Type { operand: "the indices", .. });
    assert_fails!(prims::gather_into(&two, &two, &mut three), Error::Length { expected: 2, .. });
    assert_fails!(
        prims::scatter(&three, &two, two.as_slice().to_buffer().unwrap()),
        Error::Length { .. }
    );
    let foreign = device.stream().unwrap().upload(&[0u32]).unwrap();
    assert_fails!(prims::gather(&two, &foreign), Error::StreamMismatch { .. });
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn gather_and_scatter(device: Device) {
        check(&device.stream().unwrap(), DType::F32, DType::U32, 2100, 1);
    }
}
