use warpwave::prims::op::Op;

use super::fold::{self, OPS};
use crate::support::*;

fn check(stream: &Stream, data: &Data, op: Op, is_exclusive: bool, initial: Option<Dyn>) {
    let running = fold::running(data, op, initial.unwrap_or(fold::identity(data.dtype, op)));
    let wanted = running.into_iter().skip(usize::from(!is_exclusive)).take(data.len());
    let wanted = Data::of(data.dtype, wanted);
    let scan = if is_exclusive { Scan::exclusive(op) } else { Scan::inclusive(op) };
    let scan = initial.map_or(scan.clone(), |initial| scan.initial(initial));

    let mut items = data.upload(stream);
    if initial.is_some() {
        scan.run_in_place(&mut items).unwrap();
    } else {
        items = scan.run(&items).unwrap();
    }
    wanted.assert_computed_in(&items, &format!("{scan:?}"));
}

#[apply(every_device)]
fn every_type_and_operator_around_tile_edges(device: Device) {
    let stream = device.stream().unwrap();
    for (dtype, op) in NUMBERS.into_iter().flat_map(|dtype| OPS.map(|op| (dtype, op))) {
        for (len, seed) in edge_lens(&device, "scan", dtype, None).into_iter().zip(0..) {
            let pattern = [Pattern::Numbers, Pattern::Rising, Pattern::Falling][seed as usize % 3];
            let data = Data::new(dtype, len, fold::exact_pattern(dtype, op, pattern), seed);
            check(&stream, &data, op, seed % 2 == 1, None);
        }
    }
}

/// Longer tiles are used only once there are several for each multiprocessor.
#[apply(every_device)]
fn longer_tiles_end_whole_or_cut(device: Device) {
    let stream = device.stream().unwrap();
    for (dtype, tiles_each) in [(DType::U32, 5), (DType::F32, 5), (DType::U64, 9)] {
        let tiles = tiles_each * device.info().multiprocessors as usize;
        let pattern = fold::exact_pattern(dtype, op::Sum, Pattern::Wild);
        for tile in tile_lens(&device, "scan", dtype, None) {
            for (len, is_exclusive) in [(tiles * tile, true), (tiles * tile + 1, false)] {
                check(&stream, &Data::new(dtype, len, pattern, 2), op::Sum, is_exclusive, None);
            }
        }
    }
}

#[apply(every_device)]
fn any_data_scans_in_place_from_an_initial_value(device: Device) {
    let stream = device.stream().unwrap();
    let kinds = (0..NUMBERS.len(), 0..OPS.len(), any::<bool>());
    let cases = (kinds, 0..80_000usize, Pattern::any(), any::<u64>());
    for_all(cases, |((dtype, op, is_exclusive), len, pattern, seed)| {
        let (dtype, op) = (NUMBERS[dtype], OPS[op]);
        let data = Data::new(dtype, len, fold::exact_pattern(dtype, op, pattern), seed);
        check(&stream, &data, op, is_exclusive, Some(data::from_f64(dtype, 3.0)));
    });
}

#[apply(every_device)]
fn the_look_back_spans_several_groups_of_tiles(device: Device) {
    let stream = device.stream().unwrap();
    let tiles = 3 * device.target().wave_size as usize + 2;
    for dtype in [DType::U32, DType::U64] {
        let data = Data::new(dtype, len_of_tiles(&device, "scan", dtype, tiles), Pattern::Wild, 1);
        check(&stream, &data, op::Sum, false, Some(Dyn::from_bits(dtype, 5)));
    }
}

#[apply(every_device)]
fn a_nan_spreads_to_all_later_items(device: Device) {
    let items = device.stream().unwrap().upload(&[2.0f32, -f32::NAN, 1.0, 5.0]).unwrap();
    for op in OPS {
        let scanned = prims::inclusive_scan(&items, op).unwrap().to_vec().unwrap();
        assert!(scanned[0] == 2.0 && scanned[1..].iter().all(|x| x.is_nan()), "{scanned:?}");
    }
}

#[apply(every_device)]
fn float_sums_are_accurate_and_have_the_same_bits_at_any_time_and_address(device: Device) {
    let stream = device.stream().unwrap();
    let len = len_of_tiles(&device, "scan", DType::F32, 2 * device.target().wave_size as usize + 9);
    let mut random = fastrand::Rng::with_seed(3);
    let items: Vec<f32> = (0..len).map(|_| random.f32()).collect();

    let results = [0, 0, 1, 3].map(|offset| {
        let padded = stream.upload(&[&[9.0; 3][..offset], &items].concat()).unwrap();
        let input = padded.slice(offset..).unwrap();
        let scan = prims::exclusive_scan(input, op::Sum).unwrap().to_vec().unwrap();
        (scan, prims::reduce(input, op::Sum).unwrap().read().unwrap())
    });
    assert!(results.iter().all(|result| *result == results[0]));

    // No sum is more than 128 additions deep, and each is off by at most half an epsilon.
    let (scan, total) = &results[0];
    let mut exact = 0.0;
    for (&found, &item) in scan.iter().chain([total]).zip(items.iter().chain(&[0.0])) {
        assert!((f64::from(found) - exact).abs() <= exact * 64.0 * f64::from(f32::EPSILON));
        exact += f64::from(item);
    }
}

#[apply(every_device)]
fn a_graph_starts_from_a_value_on_the_device(device: Device) {
    let stream = device.stream().unwrap();
    let len = len_of_tiles(&device, "scan", DType::U32, 2);
    let (ones, mut sums) = (stream.upload(&vec![1u32; len]).unwrap(), stream.alloc(len).unwrap());
    let (scan, mut initial) = (Scan::exclusive(op::Sum), stream.scalar(0).unwrap());
    let (graph, ()) = stream.capture(|| scan.run_from_into(&initial, &ones, &mut sums)).unwrap();
    for start in [7, 1000] {
        initial.set(start).unwrap();
        graph.launch().unwrap();
        assert!(sums.to_vec().unwrap().into_iter().eq((start..).take(len)));
    }
    assert_fails!(scan.run_from_into(&ones, &ones, &mut sums), Error::Length { expected: 1, .. });
}
