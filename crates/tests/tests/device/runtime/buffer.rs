use crate::support::*;

#[apply(every_device)]
fn items_travel_through_every_kind_of_memory(device: Device) {
    let stream = device.stream().unwrap();
    let items: Vec<i16> = (-500..500).collect();
    let mut previous = stream.upload(&items).unwrap();
    for kind in memory_kinds(&stream).into_iter().rev() {
        let mut next = Buffer::<i16>::new(&stream, DType::I16, items.len(), kind).unwrap();
        next.as_slice_mut().copy_from(&previous).unwrap();
        assert_eq!(next.to_vec().unwrap(), items);
        previous = next;
    }
}

#[apply(every_device)]
fn the_host_sees_pinned_and_managed_memory_after_its_work(device: Device) {
    let stream = device.stream().unwrap();
    for kind in memory_kinds(&stream).into_iter().filter(|&kind| kind != MemoryKind::Device) {
        let mut keys = Buffer::<u32>::new(&stream, DType::U32, 3, kind).unwrap();
        keys.host_slice().unwrap().copy_from_slice(&[3, 1, 2]);
        prims::sort(&mut keys).unwrap();
        assert_eq!(keys.host_slice().unwrap(), [1, 2, 3]);

        let (graph, ()) = stream.capture(|| keys.as_slice_mut().fill_bytes(0)).unwrap();
        assert_fails!(keys.host_slice(), Error::Invalid(why) if why.contains("graph"));
        drop(graph);
        assert_eq!(keys.host_slice().unwrap(), [1, 2, 3]);
    }
    assert_fails!(stream.zeros::<u8>(1).unwrap().host_slice(), Error::Invalid(_));
}

#[apply(every_device)]
fn parts_of_a_buffer_are_written_alone(device: Device) {
    let stream = device.stream().unwrap();
    let mut items = stream.zeros::<u16>(6).unwrap();
    items.slice_mut(1..3).unwrap().upload(&[7, 8]).unwrap();
    items.slice_mut(5..).unwrap().set(0x0102).unwrap();
    let (front, back) = items.as_slice_mut().split_at(3).unwrap();
    back.slice(..2).unwrap().copy_from(front.slice(1..).unwrap()).unwrap();

    let mut found = [0; 6];
    items.as_slice().download(&mut found).unwrap();
    assert_eq!(found, [0, 7, 8, 7, 8, 0x0102]);
}

#[apply(every_device)]
fn a_device_length_is_cut_to_the_capacity_and_follows_sub_slices(device: Device) {
    let stream = device.stream().unwrap();
    let items = stream.upload(&[0u8, 1, 2, 3, 4]).unwrap();
    for (len, tail) in [(0, &[][..]), (2, &[]), (3, &[2]), (u64::MAX, &[2, 3])] {
        let mut len = stream.scalar(len).unwrap();
        let part =
            items.as_slice().with_len(&len).unwrap().slice(1..).unwrap().slice(1..3).unwrap();
        assert_eq!(part.to_vec().unwrap(), tail);
        assert_eq!(prims::reduce(part, op::Sum).unwrap().read(), Ok(tail.iter().sum()));

        let copy = part.to_buffer().unwrap();
        len.set(1).unwrap();
        assert_eq!(copy.to_vec().unwrap(), tail, "a copy keeps the length that it was made with");
    }
}

#[apply(every_device)]
fn wrong_ranges_sizes_and_types_are_refused(device: Device) {
    let stream = device.stream().unwrap();
    let mut items = stream.zeros::<u32>(4).unwrap();
    assert_fails!(items.slice(2..5), Error::Invalid(_));
    assert_fails!(items.slice(5..), Error::Invalid(_));
    assert_fails!(items.slice(..=usize::MAX), Error::Invalid(_));
    assert_fails!(items.as_slice_mut().split_at(5), Error::Invalid(_));
    assert_fails!(items.as_slice_mut().upload(&[1]), Error::Length { .. });
    assert_fails!(items.as_slice_mut().set(1), Error::Length { .. });
    assert_fails!(items.as_slice().download(&mut [0; 5]), Error::Length { .. });
    assert_fails!(items.as_slice().with_len(&stream.zeros(0).unwrap()), Error::Length { .. });
    let foreign = device.stream().unwrap().zeros::<u32>(4).unwrap();
    assert_fails!(items.as_slice().with_len_of(foreign.as_slice()), Error::StreamMismatch { .. });
    assert_fails!(items.as_slice().erase().typed::<f32>(), Error::Type { .. });
    assert_fails!(stream.upload_bytes(DType::U32, &[0; 6]), Error::Invalid(_));
    assert_fails!(
        Buffer::<u8>::new(&stream, DType::U32, 1, MemoryKind::Device),
        Error::Type { .. }
    );
    assert_eq!(items.erase().typed::<u32>().unwrap().to_vec().unwrap(), [0; 4]);
}
