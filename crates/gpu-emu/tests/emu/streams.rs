//! Streams, events and graphs.

use std::thread;
use std::time::Duration;

use gpu_core::{DevicePtr, Driver, MemoryKind, RawStream};
use rstest::rstest;

use crate::rig::{DEFAULT_STREAM, Rig, assert_fault, assert_refused, params};

const COUNT: &str = "if (thread == 0) out[0] += 1;";

/// Makes `follower` wait for what `leader` holds so far.
fn order(driver: &impl Driver, leader: RawStream, follower: RawStream) {
    let event = driver.create_event(false).unwrap();
    unsafe {
        driver.record_event(event, leader).unwrap();
        driver.wait_event(follower, event).unwrap();
        driver.destroy_event(event).unwrap();
    }
}

#[rstest]
#[case::with_the_wait(true, 0x0101_0101)]
#[case::planted_without_it(false, 0)]
fn a_missing_event_wait_reads_stale_data(#[case] waits: bool, #[case] expected: u32) {
    let rig = Rig::new("");
    let (memory, writer) = (rig.zeros(1), rig.driver.create_stream().unwrap());
    unsafe { rig.driver.fill(writer, memory, 1, 4) }.unwrap();
    if waits {
        order(&rig.driver, writer, DEFAULT_STREAM);
    }
    unsafe { rig.driver.fill(writer, memory, 2, 4) }.unwrap();
    assert_eq!(rig.read(memory, 1), [expected]);
}

#[test]
fn an_event_completes_when_polled_even_if_its_stream_is_gone() {
    let rig = Rig::new("");
    let (driver, memory) = (&rig.driver, rig.zeros(1));
    let (stream, event) = (driver.create_stream().unwrap(), driver.create_event(false).unwrap());
    unsafe {
        assert_eq!(driver.query_event(event), Ok(true), "it stands for no work yet");
        driver.fill(stream, memory, 9, 1).unwrap();
        driver.record_event(event, stream).unwrap();
        driver.destroy_stream(stream).unwrap();
        assert_eq!([driver.query_event(event), driver.query_event(event)], [Ok(false), Ok(true)]);
    }
    assert_eq!(rig.read(memory, 1), [9]);
}

#[test]
fn a_free_and_a_deep_queue_run_the_work() {
    let rig = Rig::new("");
    let (driver, memory) = (&rig.driver, rig.zeros(1));
    let stream = driver.create_stream().unwrap();
    unsafe {
        (0..2000).for_each(|_| driver.fill(stream, memory, 1, 1).unwrap());
        assert_eq!(rig.read(memory, 1), [1]);
        driver.fill(stream, memory, 2, 1).unwrap();
        driver.destroy_stream(stream).unwrap();
        driver.free(MemoryKind::Device, rig.fresh(1)).unwrap();
        assert_eq!(rig.read(memory, 1), [2]);
    }
}

#[test]
fn only_complete_timed_events_have_times() {
    let rig = Rig::new("");
    let (driver, memory) = (&rig.driver, rig.fresh(1 << 18));
    let [start, end, untimed] =
        [true, true, false].map(|timed| driver.create_event(timed).unwrap());
    unsafe {
        driver.record_event(untimed, DEFAULT_STREAM).unwrap();
        driver.record_event(start, DEFAULT_STREAM).unwrap();
        driver.fill(DEFAULT_STREAM, memory, 0, 1 << 20).unwrap();
        driver.record_event(end, DEFAULT_STREAM).unwrap();
        assert_refused(driver.elapsed(start, end), "complete");
        driver.synchronize_event(end).unwrap();
        assert!(driver.elapsed(start, end).unwrap() > Duration::ZERO);
        assert_eq!(driver.elapsed(end, start), Ok(Duration::ZERO));
        assert_refused(driver.elapsed(untimed, end), "timed");
    }
}

#[test]
fn a_graph_runs_only_when_launched_and_reports_freed_memory() {
    let rig = Rig::new("");
    let (driver, counter, copied) = (&rig.driver, rig.zeros(1), rig.zeros(1));
    let (stream, kernel) = (driver.create_stream().unwrap(), rig.kernel(32, "", COUNT));
    unsafe {
        driver.begin_capture(stream).unwrap();
        rig.queue(stream, kernel, 1, &params(counter, counter, false));
        driver.copy(stream, copied, counter, 4).unwrap();
        let graph = driver.end_capture(stream).unwrap();
        assert_eq!(rig.read_on(stream, counter, 1), [0]);

        (0..3).for_each(|_| driver.launch_graph(DEFAULT_STREAM, graph).unwrap());
        assert_eq!(rig.read(copied, 1), [3]);

        driver.free(MemoryKind::Device, counter).unwrap();
        driver.launch_graph(DEFAULT_STREAM, graph).unwrap();
        driver.destroy_graph(graph).unwrap();
        assert_fault(rig.wait(), "used after it was freed");
    }
}

#[test]
fn a_fault_goes_to_its_own_stream_once_and_skips_the_kernels_behind_it() {
    let rig = Rig::new("");
    let kernel = rig.kernel(32, "", &format!("expect(!option, \"planted\"); {COUNT}"));
    let (counter, follower) = (rig.zeros(1), rig.driver.create_stream().unwrap());
    for is_buggy in [false, true, false] {
        rig.queue(DEFAULT_STREAM, kernel, 1, &params(counter, counter, is_buggy));
    }
    order(&rig.driver, DEFAULT_STREAM, follower);
    assert_eq!(rig.read_on(follower, counter, 1), [1]);
    assert_fault(rig.wait(), "planted");
    rig.run(kernel, 1, &params(counter, counter, false)).unwrap();
    assert_eq!(rig.read(counter, 1), [2]);
}

#[test]
fn racing_threads_run_streams_that_wait_for_each_other_in_order() {
    let rig = Rig::new("");
    let (kernel, counter) = (rig.kernel(32, "", "atomic_add(out, thread == 0);"), rig.zeros(1));
    let history = rig.fresh(300);
    let streams = [(); 3].map(|()| rig.driver.create_stream().unwrap());
    for (step, &stream) in (0..300).zip(streams.iter().cycle()) {
        rig.queue(stream, kernel, 3, &params(counter, counter, false));
        unsafe { rig.driver.copy(stream, DevicePtr(history.0 + 4 * step), counter, 4) }.unwrap();
        streams.iter().for_each(|&follower| order(&rig.driver, stream, follower));
    }
    let (rig, expected) = (&rig, &(1..=300).map(|step| 3 * step).collect::<Vec<u32>>());
    thread::scope(|scope| {
        for stream in streams.repeat(2) {
            scope.spawn(move || assert_eq!(&rig.read_on(stream, history, 300), expected));
        }
    });
}
