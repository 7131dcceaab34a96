//! A graph's replays give what direct calls give, for the algorithms that share kernels with others.

use warpwave::prims::func::{Comparator, Map};
use warpwave::prims::{Runs, Segments};

use crate::support::*;

const CAPACITY: usize = 30_000;

/// One call of each kind. The algorithms' own tests check what the direct calls give.
fn calls(keys: Slice<'_, u32>, values: Slice<'_, u32>, flags: &Buffer<u8>) -> Result<Vec<Buffer>> {
    // SAFETY: both are arithmetic on unsigned integers.
    let (halve, by_remainder) =
        unsafe { (Map::<u32, u32>::new("x / 2"), Comparator::<u32>::new("a % 7 < b % 7")) };
    let (passed, failed) = prims::partition(keys, pred::gt(1))?;
    let [low, high, rest] = prims::partition3(keys, pred::lt(1), pred::gt(1))?.into();
    let (first_keys, first_values) = prims::unique_by_key(keys, values)?;
    let (run_keys, run_lens) = prims::run_length_encode(keys)?;
    let (long_offsets, long_lens) = Runs::new().non_trivial(keys)?;
    let mut compared = values.to_buffer()?;
    Sort::new().by(&by_remainder).run_in_place(&mut compared)?;
    let mut rows = values.to_buffer()?;
    Sort::new().segments(Segments::Rows(50)).run_in_place(&mut rows)?;

    let items = [
        prims::select(values, pred::flags(flags))?,
        prims::select(values, pred::bits(flags, 3))?,
        prims::select_mapped(keys, &halve, pred::gt(0))?,
        prims::unique(keys)?,
        prims::inclusive_scan_by_key(keys, values, op::Sum)?,
        prims::exclusive_scan_by_key(keys, values, op::Max)?,
        Merge::new().by(&by_remainder).run(&compared, &compared)?,
    ];
    let parts =
        [passed, failed, low, high, rest, first_keys, first_values, run_keys, compared, rows];
    let counts = [prims::select_indices(keys, pred::eq(2))?, run_lens, long_offsets, long_lens];
    let items = items.into_iter().chain(parts).map(Buffer::erase);
    Ok(items.chain(counts.map(Buffer::erase)).collect())
}

#[apply(every_device)]
fn replays_follow_new_data_and_lengths(device: Device) {
    let stream = device.stream().unwrap();
    let mut random = fastrand::Rng::with_seed(8);
    let values: Vec<_> = (0..CAPACITY).map(|_| random.u32(..)).collect();
    let flags: Vec<_> = (0..CAPACITY).map(|_| random.u8(..3)).collect();
    let (values, flags) = (stream.upload(&values).unwrap(), stream.upload(&flags).unwrap());
    let (mut keys, mut len) = (stream.zeros(CAPACITY).unwrap(), stream.scalar(0u64).unwrap());
    let queue = |keys: &Buffer<u32>, len: &Scalar<u64>| {
        calls(keys.as_slice().with_len(len)?, values.as_slice().with_len(len)?, &flags)
    };
    let (graph, replayed) = stream.capture(|| queue(&keys, &len)).unwrap();

    for (count, distinct) in [(CAPACITY, 3), (0, 3), (777, 50)] {
        let fresh: Vec<_> = (0..CAPACITY).map(|_| random.u32(..distinct)).collect();
        keys.as_slice_mut().upload(&fresh).unwrap();
        len.set(count as u64).unwrap();
        graph.launch().unwrap();
        for (index, direct) in queue(&keys, &len).unwrap().iter().enumerate() {
            Data::read(direct).assert_in(&replayed[index], &format!("result {index} of {count}"));
        }
    }
}
