use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::support::probe::Probe;
use crate::support::*;

fn accumulate(items: &mut Buffer<u32>) -> Result<()> {
    Scan::inclusive(op::Sum).run_in_place(items)
}

#[apply(every_device)]
fn captured_work_runs_only_when_launched(device: Device) {
    let stream = device.stream().unwrap();
    let mut items = stream.upload(&[1u32, 1, 1]).unwrap();
    let (graph, ()) = stream.capture(|| accumulate(&mut items)).unwrap();
    assert_eq!(items.to_vec().unwrap(), [1, 1, 1]);
    graph.launch().unwrap();
    graph.launch().unwrap();
    drop(graph);
    assert_eq!(items.to_vec().unwrap(), [1, 3, 6]);

    drop(items);
    stream.capture(|| Ok(())).unwrap().0.launch().unwrap();
    stream.synchronize().unwrap();
}

#[apply(every_device)]
fn a_graph_keeps_its_memory_and_then_gives_it_back(device: Device) {
    let device = private(&device.info().id);
    let stream = device.stream().unwrap();
    let mut keys = stream.upload(&[5u32; 1000]).unwrap();
    let (graph, ()) = stream.capture(|| prims::sort(&mut keys)).unwrap();
    drop(keys);

    let items: Vec<u32> = (0..1000).rev().collect();
    let others: Vec<_> = (0..4).map(|_| stream.upload(&items).unwrap()).collect();
    graph.launch().unwrap();
    assert!(others.iter().all(|other| other.to_vec().unwrap() == items));
    drop((graph, others));
    assert_eq!(device.allocator().stats().device.in_use, 0);
}

#[apply(every_device)]
fn what_cannot_be_recorded_is_refused_and_the_capture_goes_on(device: Device) {
    let (stream, other) = (device.stream().unwrap(), device.stream().unwrap());
    let mut items = stream.upload(&[1u32, 1]).unwrap();
    let (lent, event) = (other.upload(&[1u32]).unwrap(), stream.record().unwrap());
    let (inner, ()) = stream.capture(|| Ok(())).unwrap();

    let record = |lent: Slice<'_, u32>| {
        stream.capture(|| {
            assert_fails!(items.to_vec(), Error::Capturing { .. });
            assert_fails!(stream.synchronize(), Error::Capturing { .. });
            assert_fails!(stream.upload(&[1u8]), Error::Capturing { .. });
            assert_fails!(stream.record(), Error::Capturing { .. });
            assert_fails!(stream.wait_for(&event), Error::Capturing { .. });
            assert_fails!(event.is_complete(), Error::Capturing { .. });
            assert_fails!(inner.launch(), Error::Capturing { .. });
            assert_fails!(stream.capture(|| Ok(())), Error::Capturing { .. });
            assert_fails!(device.allocator().trim(), Error::Capturing { .. });
            assert_fails!(lent.to_buffer(), Error::Capturing { .. });
            accumulate(&mut items)
        })
    };
    let (graph, ()) = lent.lend(&stream, record).unwrap();
    graph.launch().unwrap();
    assert_eq!(items.to_vec().unwrap(), [1, 2]);
    assert_fails!(items.move_to(&other), Error::Invalid(why) if why.contains("graph"));
}

#[apply(every_device)]
fn a_failed_capture_leaves_the_stream_working(device: Device) {
    let stream = device.stream().unwrap();
    let mut items = stream.upload(&[1u32, 1]).unwrap();
    let failed = stream.capture(|| accumulate(&mut items).and_then(|()| items.to_vec()));
    assert_fails!(failed, Error::Capturing { .. });
    let unwind = || stream.capture(|| -> Result<()> { std::panic::resume_unwind(Box::new(())) });
    assert!(catch_unwind(AssertUnwindSafe(unwind)).is_err());

    accumulate(&mut items).unwrap();
    assert_eq!(items.to_vec().unwrap(), [1, 2]);
}

#[apply(every_device)]
fn another_thread_uses_the_stream_during_a_capture(device: Device) {
    let stream = device.stream().unwrap();
    let [mut recorded, mut direct] = [(); 2].map(|()| stream.upload(&[1u32, 1]).unwrap());
    let (graph, ()) = stream
        .capture(|| {
            let meanwhile = || accumulate(&mut direct).and_then(|()| direct.to_vec());
            assert_eq!(std::thread::scope(|scope| scope.spawn(meanwhile).join().unwrap())?, [1, 2]);
            accumulate(&mut recorded)
        })
        .unwrap();
    graph.launch().unwrap();
    assert_eq!((recorded.to_vec().unwrap(), direct.to_vec().unwrap()), (vec![1, 2], vec![1, 2]));
}

#[test]
fn a_capture_queries_no_event_and_frees_nothing() {
    let (device, probe) = Probe::open("wave32");
    let stream = device.stream().unwrap();
    let mut keys = stream.zeros::<u32>(5000).unwrap();
    // A finished stream leaves a block behind an event, for which an allocation would look.
    drop(device.stream().unwrap().zeros::<u32>(5000).unwrap());
    probe.take_calls();

    let _graph = stream.capture(|| prims::select(&keys, pred::gt(1)).and(prims::sort(&mut keys)));
    let calls = probe.take_calls();
    assert!(calls.contains(&"allocate") && calls.contains(&"end_capture"));
    assert!(!calls.iter().any(|call| ["query_event", "free"].contains(call)), "{calls:?}");
}

#[test]
fn no_work_is_queued_during_another_threads_turn() {
    let (device, probe) = Probe::open("wave32");
    let stream = device.stream().unwrap();
    let mut items = stream.upload(&[1u32, 1]).unwrap();
    let (graph, ()) = stream.capture(|| accumulate(&mut items)).unwrap();
    let mut targets = [(); 3].map(|()| items.as_slice().to_buffer().unwrap());
    let [filled, copied, uploaded] = &mut targets;
    probe.take_calls();

    std::thread::scope(|scope| {
        stream.uninterrupted(|| {
            scope.spawn(|| graph.launch().unwrap());
            scope.spawn(|| filled.as_slice_mut().fill_bytes(0).unwrap());
            scope.spawn(|| copied.as_slice_mut().copy_from(&items).unwrap());
            scope.spawn(|| uploaded.as_slice_mut().upload(&[2, 3]).unwrap());
            // A thread that ignored the turn would have reached the driver by now.
            std::thread::sleep(std::time::Duration::from_millis(50));
            assert_eq!(probe.take_calls(), [""; 0]);
        });
    });
    assert_eq!(probe.take_calls().len(), 4);
}
