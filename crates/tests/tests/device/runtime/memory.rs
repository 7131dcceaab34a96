use crate::support::probe::Probe;
use crate::support::*;

#[apply(every_device)]
fn more_than_the_device_has_is_an_error_with_sizes(device: Device) {
    let device = private(&device.info().id);
    let stream = device.stream().unwrap();
    let too_much = device.info().total_memory as usize + (1 << 20);
    for kind in memory_kinds(&stream).into_iter().filter(|&kind| kind != MemoryKind::Pinned) {
        assert_fails!(
            Buffer::<u8>::new(&stream, DType::U8, too_much, kind),
            Error::OutOfMemory { requested, limit, .. }
                if requested == too_much as u64 && limit.contains("free")
        );
    }
    assert_fails!(stream.alloc::<u64>(usize::MAX), Error::OutOfMemory { .. });
    assert_eq!(stream.upload(&[1u8]).unwrap().to_vec().unwrap(), [1]);
}

#[apply(every_device)]
fn a_cap_releases_the_cache_before_it_refuses(device: Device) {
    let device = private(&device.info().id);
    let (stream, allocator) = (device.stream().unwrap(), device.allocator());
    allocator.set_cap(Some(3 << 20));
    drop(stream.zeros::<u8>(2 << 20).unwrap());
    let mut keys = stream.upload(&(0..400_000u32).rev().collect::<Vec<_>>()).unwrap();

    assert_fails!(prims::sort(&mut keys), Error::OutOfMemory { .. });
    assert!(keys.to_vec().unwrap().into_iter().eq((0..400_000).rev()));
    drop(keys);
    allocator.trim().unwrap();
    assert_eq!(allocator.stats().device.reserved, 0);
    assert!(allocator.stats().device.peak_reserved <= 3 << 20);
}

#[apply(every_device)]
fn a_block_with_work_queued_does_not_reach_another_stream(device: Device) {
    let device = private(&device.info().id);
    let (busy, other) = (device.stream().unwrap(), device.stream().unwrap());
    for _ in 0..8 {
        let ones = busy.upload(&[1u32; 50_000]).unwrap();
        let total = prims::reduce(&ones, op::Sum).unwrap();
        drop(ones);
        let overwrite = || other.zeros::<u32>(50_000).and_then(|_| other.synchronize());
        std::thread::scope(|scope| scope.spawn(overwrite).join().unwrap()).unwrap();
        assert_eq!(total.read(), Ok(50_000));
    }
}

#[apply(every_device)]
fn everything_can_live_in_managed_memory(device: Device) {
    let mut config = DeviceConfig::from_env().unwrap();
    config.allocator.all_managed = true;
    let device = open_with(&device.info().id, config).unwrap();
    let keys = device.stream().unwrap().upload(&[2u32, 3, 1]);
    if !device.target().capabilities.has(Capability::ManagedMemory) {
        return assert_fails!(keys, Error::Unsupported { .. });
    }
    let mut keys = keys.unwrap();
    prims::sort(&mut keys).unwrap();
    assert_eq!(keys.to_vec().unwrap(), [1, 2, 3]);
    let stats = device.allocator().stats();
    assert!(stats.managed_reserved > 0 && stats.managed_reserved == stats.device.reserved);
}

#[test]
fn a_warm_buffer_costs_no_driver_call() {
    let (device, probe) = Probe::open("wave32");
    let stream = device.stream().unwrap();
    drop(stream.alloc::<f32>(1000).unwrap());
    assert!(probe.take_calls().contains(&"allocate"));
    drop(stream.alloc::<f32>(1000).unwrap());
    assert_eq!(probe.take_calls(), [""; 0]);
}
