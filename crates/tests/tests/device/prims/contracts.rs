//! What holds for every algorithm.

use crate::support::probe::Probe;
use crate::support::*;

/// An algorithm from an input to an output of twice its capacity.
type Algorithm = fn(Slice<'_>, SliceMut<'_>) -> Result<()>;

fn front<'a>(output: SliceMut<'a>, input: Slice<'_>) -> Result<SliceMut<'a>> {
    output.slice(..input.capacity())
}

const ALGORITHMS: [(&str, Algorithm); 7] = [
    ("sort", |input, output| Sort::new().run_into(input, front(output, input)?)),
    ("sort pairs", |input, output| {
        let keys = Buffer::like(input, input.dtype())?;
        Sort::new().descending().run_pairs_into(input, input, keys, front(output, input)?)
    }),
    ("scan", |input, output| Scan::inclusive(op::Sum).run_into(input, front(output, input)?)),
    ("select", |input, output| {
        let kept = input.stream().scalar(0u64)?;
        prims::select_into(input, pred::gt(Dyn::from_bits(input.dtype(), 100)), output, kept)
    }),
    ("merge", |input, output| {
        let mut sorted = input.to_buffer()?;
        prims::sort(&mut sorted)?;
        Merge::new().run_into(&sorted, &sorted, output)
    }),
    ("reduce", |input, output| prims::reduce_into(input, op::Sum, output.slice(..1)?)),
    ("argmax", |input, output| {
        prims::argmax_into(input, output.slice(..1)?, input.stream().scalar(0u32)?)
    }),
];

fn zeros(stream: &Stream, dtype: DType, len: usize) -> Buffer {
    stream.upload_bytes(dtype, &vec![0; len * dtype.container_bytes() as usize]).unwrap()
}

/// The result on a whole, aligned buffer, which the algorithm's own tests check.
fn plain_result(stream: &Stream, algorithm: Algorithm, data: &Data) -> Data {
    let mut output = zeros(stream, data.dtype, 2 * data.len());
    algorithm(data.upload(stream).as_slice(), output.as_slice_mut()).unwrap();
    Data::read(&output)
}

#[apply(every_device)]
fn a_misaligned_sub_slice_is_like_an_aligned_copy(device: Device) {
    let stream = device.stream().unwrap();
    for (dtype, offset) in [(DType::U8, 5), (DType::U32, 1), (DType::U64, 1)] {
        let data = Data::new(dtype, len_of_tiles(&device, "scan", dtype, 1), Pattern::Wild, 1);
        let margin = Data::indices(dtype, &vec![0; offset]);
        let input = margin.then(&data).upload(&stream);
        for (name, algorithm) in ALGORITHMS {
            let mut output = zeros(&stream, dtype, 2 * data.len() + 2 * offset);
            let inner = output.slice_mut(offset..offset + 2 * data.len()).unwrap();
            algorithm(input.slice(offset..).unwrap(), inner).unwrap();
            let wanted = plain_result(&stream, algorithm, &data);
            margin.then(&wanted).then(&margin).assert_in(&output, name);
        }
    }
}

#[apply(every_device)]
fn a_graph_follows_a_length_on_the_device(device: Device) {
    let stream = device.stream().unwrap();
    let capacity = len_of_tiles(&device, "scan", DType::U32, 2);
    let data = Data::new(DType::U32, capacity, Pattern::Wild, 2);
    let (input, mut len) = (data.upload(&stream), stream.scalar(0u64).unwrap());
    for (name, algorithm) in ALGORITHMS {
        let mut output = zeros(&stream, DType::U32, 2 * capacity);
        let (graph, ()) = stream
            .capture(|| {
                output.as_slice_mut().fill_bytes(0)?;
                algorithm(input.as_slice().with_len(&len)?, output.as_slice_mut())
            })
            .unwrap();
        for count in [capacity + 5, 0, 1, capacity / 2] {
            len.set(count as u64).unwrap();
            graph.launch().unwrap();

            let count = count.min(capacity);
            let mut wanted = zeros(&stream, DType::U32, 2 * capacity);
            if count > 0 {
                let room = wanted.slice_mut(..2 * count).unwrap();
                algorithm(input.slice(..count).unwrap(), room).unwrap();
            }
            // With no items, the sum and the greatest u32 are 0 too.
            Data::read(&wanted).assert_in(&output, &format!("{name} of {count}"));
        }
    }
}

#[apply(every_device)]
fn an_in_place_sort_leaves_the_items_past_a_device_length(device: Device) {
    let stream = device.stream().unwrap();
    let len = stream.scalar(3u64).unwrap();
    for sort in [Sort::new(), Sort::new().bits(0..8)] {
        let mut keys = stream.upload(&[9u32, 5, 7, 2, 1]).unwrap();
        sort.run_in_place(keys.as_slice_mut().with_len(&len).unwrap()).unwrap();
        assert_eq!(keys.to_vec().unwrap(), [5, 7, 9, 2, 1]);
    }
}

#[apply(every_device)]
fn filter_sort_scan_and_merge_chain_in_one_graph(device: Device) {
    let stream = device.stream().unwrap();
    let mut input = stream.zeros::<u32>(20_000).unwrap();
    let (graph, (sums, (keys, order))) = stream
        .capture(|| {
            let mut kept = prims::select(&input, pred::lt(1000))?;
            let order = prims::argsort(&kept)?;
            prims::sort(&mut kept)?;
            let sums = prims::inclusive_scan(kept.slice(1..)?, op::Sum)?;
            Ok((sums, Merge::new().run_pairs(&kept, &order, &kept, &order)?))
        })
        .unwrap();

    let mut random = fastrand::Rng::with_seed(5);
    for range in [0..1000, 0..50_000, 1000..2000, 900..1100] {
        let items: Vec<u32> = (0..20_000).map(|_| random.u32(range.clone())).collect();
        input.as_slice_mut().upload(&items).unwrap();
        graph.launch().unwrap();

        let mut kept: Vec<(u32, u64)> = items.into_iter().filter(|&x| x < 1000).zip(0..).collect();
        kept.sort_by_key(|pair| pair.0);
        let running = kept.iter().skip(1).scan(0, |sum, pair| {
            *sum += pair.0;
            Some(*sum)
        });
        assert!(sums.to_vec().unwrap().into_iter().eq(running));
        let mut both = kept.repeat(2);
        both.sort_by_key(|pair| pair.0);
        assert!((keys.to_vec().unwrap(), order.to_vec().unwrap()) == both.into_iter().unzip());
    }
}

#[test]
fn a_launch_with_fewer_blocks_than_tiles_is_complete() {
    let (narrow, wide) = (shared("emu:rdna,seed=3,max_blocks=2"), shared("emu:rdna,seed=2"));
    let data = Data::new(DType::U32, len_of_tiles(&wide, "scan", DType::U32, 5), Pattern::Wild, 3);
    let (narrow, wide) = (narrow.stream().unwrap(), wide.stream().unwrap());
    for (name, algorithm) in ALGORITHMS {
        let found = plain_result(&narrow, algorithm, &data);
        assert!(found.items == plain_result(&wide, algorithm, &data).items, "{name}");
    }
}

#[test]
fn a_warm_call_only_queues_work() {
    let (device, probe) = Probe::open("wave32");
    let stream = device.stream().unwrap();
    let (input, mut output) =
        (zeros(&stream, DType::U32, 9000), zeros(&stream, DType::U32, 18_000));
    for (name, algorithm) in ALGORITHMS {
        algorithm(input.as_slice(), output.as_slice_mut()).unwrap();
        probe.take_calls();
        algorithm(input.as_slice(), output.as_slice_mut()).unwrap();
        let calls = probe.take_calls();
        assert!(calls.contains(&"launch"));
        assert!(
            calls.iter().all(|call| ["launch", "fill", "copy"].contains(call)),
            "{name} {calls:?}"
        );
    }
}

#[test]
fn no_items_reach_neither_the_allocator_nor_a_launch() {
    let mut config = DeviceConfig::from_env().unwrap();
    config.allocator.all_managed = true;
    let (device, probe) = Probe::open_with("rdna", "", config);
    let stream = device.stream().unwrap();
    let (mut least, mut kept) = (stream.scalar(0f32).unwrap(), stream.scalar(9u64).unwrap());
    probe.take_calls();

    let (mut none, mut values) =
        (stream.upload::<f32>(&[]).unwrap(), stream.zeros::<u8>(0).unwrap());
    Sort::new().run_pairs_in_place(&mut none, &mut values).unwrap();
    assert_eq!(prims::argsort(&none).unwrap().capacity(), 0);
    assert_eq!(prims::exclusive_scan(&none, op::Sum).unwrap().capacity(), 0);
    assert_eq!(prims::select(&none, pred::gt(0.0)).unwrap().capacity(), 0);
    assert_eq!(prims::merge(&none, &none).unwrap().capacity(), 0);
    assert_eq!(probe.take_calls(), [""; 0]);

    prims::reduce_into(&none, op::Min, &mut least).unwrap();
    prims::select_into(&none, pred::gt(0.0), stream.zeros(0).unwrap(), &mut kept).unwrap();
    assert!(probe.take_calls().iter().all(|&call| call == "fill"));
    assert_eq!((least.read(), kept.read()), (Ok(f32::INFINITY), Ok(0)));
}
