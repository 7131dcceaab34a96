use std::time::Duration;

use crate::support::*;

/// A buffer of `0..len` that is still being sorted.
fn in_flight(stream: &Stream, len: u32) -> Buffer<u32> {
    let mut keys = stream.upload(&(0..len).rev().collect::<Vec<_>>()).unwrap();
    prims::sort(&mut keys).unwrap();
    keys
}

#[apply(every_device)]
fn events_complete_and_time_the_work_between_them(device: Device) {
    let stream = device.stream().unwrap();
    let start = stream.record().unwrap();
    let _keys = in_flight(&stream, 5000);
    let end = stream.record().unwrap();
    assert!(end.since(&start).unwrap() > Duration::ZERO);
    assert_eq!(start.since(&end), Ok(Duration::ZERO));
    assert_eq!(end.is_complete(), Ok(true));
}

#[apply(every_device)]
fn a_moved_buffer_brings_its_work_and_its_length(device: Device) {
    let (first, second) = (device.stream().unwrap(), device.stream().unwrap());
    let mut small = prims::select(in_flight(&first, 20_000), pred::lt(3)).unwrap();
    let others = second.upload(&[1u32]).unwrap();
    assert_fails!(prims::merge(&others, &small), Error::StreamMismatch { .. });

    small.move_to(&second).unwrap();
    drop(first);
    assert_eq!(prims::merge(&others, &small).unwrap().to_vec().unwrap(), [0, 1, 1, 2]);
}

#[apply(every_device)]
fn a_loan_is_ordered_in_both_directions(device: Device) {
    let (owner, borrower) = (device.stream().unwrap(), device.stream().unwrap());
    let mut keys = in_flight(&owner, 20_000);
    let first_ten = keys.lend(&borrower, |keys| prims::reduce(keys.slice(..10)?, op::Sum)).unwrap();
    keys.lend_mut(&borrower, |keys| Sort::new().descending().run_in_place(keys)).unwrap();
    assert!(keys.to_vec().unwrap().into_iter().eq((0..20_000).rev()));
    assert_eq!(first_ten.read(), Ok(45));
}

#[apply(every_device)]
fn streams_of_two_devices_do_not_mix(device: Device) {
    let (stream, foreign) = (device.stream().unwrap(), private("emu").stream().unwrap());
    let mut items = stream.upload(&[1u8]).unwrap();
    assert_fails!(items.move_to(&foreign), Error::Invalid(why) if why.contains("two devices"));
    assert_fails!(stream.record().unwrap().since(&foreign.record().unwrap()), Error::Invalid(_));
    assert_eq!(items.to_vec().unwrap(), [1]);
}

#[apply(every_device)]
fn threads_share_a_stream_and_drop_buffers_in_flight(device: Device) {
    let common = device.stream().unwrap();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let stream = if thread < 2 { common.clone() } else { device.stream().unwrap() };
            scope.spawn(move || {
                let sum =
                    |_| prims::inclusive_scan(in_flight(&stream, 600 + thread), op::Max).unwrap();
                for sums in (0..6).map(sum).collect::<Vec<_>>() {
                    assert!(sums.to_vec().unwrap().into_iter().eq(0..600 + thread));
                }
            });
        }
    });
}
