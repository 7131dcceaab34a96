//! A small run of every kernel, over full and partial tiles, for the GPU's sanitizers.

use crate::support::*;

fn data(device: &Device, algorithm: &str, dtype: DType) -> Data {
    Data::new(dtype, len_of_tiles(device, algorithm, dtype, 2), Pattern::Numbers, 1)
}

#[apply(every_device)]
fn sort_and_merge(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::U8, DType::F32, DType::I64] {
        let data = data(&device, "sort", dtype);
        let mut keys = data.upload(&stream);
        let order = prims::argsort(&keys).unwrap().erase();
        Data::indices(DType::U64, &data.order(false)).assert_in(&order, "argsort");
        prims::sort(&mut keys).unwrap();
        let sorted = data.sorted(false);
        sorted.assert_in(&keys, "sort");

        let both = sorted.then(&sorted).sorted(false);
        both.assert_in(prims::merge(&keys, &keys).unwrap(), "merge");
        both.assert_in(
            Merge::new().run_pairs(&keys, &keys, &keys, &keys).unwrap().1,
            "merge pairs",
        );
    }
}

#[apply(every_device)]
fn reduce_scan_and_select(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::U8, DType::F32, DType::I64] {
        let data = data(&device, "scan", dtype);
        let items = data.upload(&stream);
        let first = data.order(true)[0];
        let greatest = data.gather(&[first]);
        greatest.assert_in(prims::reduce(&items, op::Max).unwrap(), "reduce");
        assert_eq!(prims::argmax(&items).unwrap().1.read(), Ok(first as u64));
        let running = prims::inclusive_scan(&items, op::Max).unwrap();
        greatest.assert_in(running.slice(data.len() - 1..).unwrap(), "scan");

        let from_first = prims::select(&running, pred::eq(greatest.items[0])).unwrap();
        assert_eq!(from_first.read_len(), Ok(data.len() - first));
        let flags = stream.upload(&vec![1u8; data.len()]).unwrap();
        data.assert_in(prims::select(&items, pred::flags(&flags)).unwrap(), "select");
    }
}

#[apply(every_device)]
fn atomics_on_managed_memory_are_exact(device: Device) {
    crate::vocabulary::check_atomics_in_every_order_and_scope(&device);
}
