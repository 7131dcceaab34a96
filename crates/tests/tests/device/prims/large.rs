//! Sizes at which a GPU is full of blocks, and at which 32 bits no longer count the items.

use warpwave::kernel::{Kernel, KernelSpec, Work, kernel_params};
use warpwave::prims::func::Equality;

use crate::support::*;

const BEYOND_32_BITS: usize = (1 << 32) + 12_345;

const SOURCE: &str = r"
struct Residues {
  struct Params { ww::Span<ww::u8> items; };
  struct Shared {};
  static WW_DEVICE void run(const Params& params, Shared&) {
    const ww::u64 first = ww::u64(ww::block_index()) * ww::BLOCK_THREADS + ww::thread_index();
    const ww::u64 stride = ww::u64(ww::block_count()) * ww::BLOCK_THREADS;
    for (ww::u64 i = first; i < params.items.size(); i += stride) params.items[i] = i % 251;
  }
};";

kernel_params! {
    struct ResiduesParams<'a> { items: SliceMut<'a, u8> }
}

/// Item `i` is `i % 251`, so every result has a closed form.
fn residues(stream: &Stream, len: usize) -> Buffer<u8> {
    let spec = KernelSpec::new("Residues", SOURCE, 256);
    // SAFETY: the kernel stays below the slice's length.
    let kernel: Kernel<ResiduesParams> = unsafe { stream.device().kernel(&spec) }.unwrap();
    let mut items = stream.alloc(len).unwrap();
    let params = ResiduesParams { items: items.as_slice_mut() };
    kernel.launch(stream, Work::items(len as u64, 1 << 14), params).unwrap();
    items
}

/// The items of `residues(len)` that are less than `value`.
fn count_below(len: usize, value: usize) -> usize {
    len / 251 * value + (len % 251).min(value)
}

fn sum_of_first(len: usize) -> u8 {
    (len / 251 * (250 * 251 / 2) + (0..len % 251).sum::<usize>()) as u8
}

fn item_at(items: &Buffer<u8>, index: usize) -> u8 {
    items.slice(index..=index).unwrap().to_vec().unwrap()[0]
}

/// Asserts that `sorted` holds the items of `residues(len)`, each `copies` times.
fn assert_sorted_residues(sorted: &Buffer<u8>, len: usize, copies: usize) {
    for value in 0..251 {
        let run = copies * count_below(len, value)..copies * count_below(len, value + 1);
        let run = sorted.slice(run).unwrap();
        let bounds = [op::Min, op::Max].map(|op| prims::reduce(run, op).unwrap().read().unwrap());
        assert_eq!(bounds, [value as u8; 2]);
    }
}

#[test]
#[ignore = "needs a GPU with 20 GB: cargo xtask test --device D"]
fn more_than_2_to_the_32_items_on_gpu() {
    let mut config = DeviceConfig::from_env().unwrap();
    config.allocator.all_managed = false;
    let stream = open_with(&chosen().info().id, config).unwrap().stream().unwrap();
    let len = BEYOND_32_BITS;
    let mut items = residues(&stream, len);

    assert_eq!(prims::reduce(&items, op::Sum).unwrap().read(), Ok(sum_of_first(len)));
    let sums = prims::exclusive_scan(&items, op::Sum).unwrap();
    for index in [(1 << 31) - 1, 1 << 31, 1 << 32, len - 1] {
        assert_eq!(item_at(&sums, index), sum_of_first(index));
    }
    drop(sums);

    let all = prims::select(&items, pred::le(250)).unwrap();
    assert_eq!((all.read_len().unwrap(), item_at(&all, len - 1)), (len, ((len - 1) % 251) as u8));
    drop(all);
    assert_eq!(prims::select(&items, pred::lt(200)).unwrap().read_len(), Ok(count_below(len, 200)));

    prims::sort(&mut items).unwrap();
    assert_sorted_residues(&items, len, 1);
    stream.device().allocator().trim().unwrap();
    assert_sorted_residues(&prims::merge(&items, &items).unwrap(), len, 2);

    items.slice_mut(len - 2..).unwrap().fill_bytes(255).unwrap();
    assert_eq!(prims::argmax(&items).unwrap().1.read(), Ok(len as u64 - 2));
    let (value, narrow_index) = (stream.scalar(0u8).unwrap(), stream.scalar(0u32).unwrap());
    assert_fails!(prims::argmax_into(&items, value, narrow_index), Error::Type { .. });
}

#[test]
#[ignore = "needs a GPU with 12 GB: cargo xtask test --device D"]
fn compactions_and_runs_of_more_than_2_to_the_32_items_on_gpu() {
    let mut config = DeviceConfig::from_env().unwrap();
    config.allocator.all_managed = false;
    let stream = open_with(&chosen().info().id, config).unwrap().stream().unwrap();
    let (len, periods) = (BEYOND_32_BITS, BEYOND_32_BITS / 251);
    let mut items = residues(&stream, len);
    let (mut output, mut count) = (stream.alloc::<u8>(len).unwrap(), stream.scalar(0u64).unwrap());

    let mut indices = stream.alloc::<u64>(periods).unwrap();
    prims::select_indices_into(&items, pred::eq(250), &mut indices, &mut count).unwrap();
    assert_eq!(count.read(), Ok(periods as u64));
    assert_eq!(indices.slice(periods - 1..).unwrap().to_vec().unwrap(), [periods as u64 * 251 - 1]);

    let (low, high) = (count_below(len, 1), count_below(len, 2));
    let (zeros, rest) = output.as_slice_mut().split_at(low).unwrap();
    let ((ones, rest), mut counts) = (rest.split_at(high - low).unwrap(), stream.alloc(3).unwrap());
    prims::partition3_into(&items, pred::lt(1), pred::lt(2), zeros, ones, rest, &mut counts)
        .unwrap();
    assert_eq!(counts.to_vec().unwrap(), [low, high - low, len - high].map(|n| n as u64));
    let last = ((len - 1) % 251) as u8;
    assert_eq!([low - 1, low, high, len - 1].map(|at| item_at(&output, at)), [0, 1, 2, last]);

    // SAFETY: they read only their operands.
    let (always, rising) = unsafe { (Equality::new("true"), Equality::new("a < b")) };
    let one_run = prims::Runs::new().equality(&always);
    one_run.encode_into(&items, &mut output, &mut indices, &mut count).unwrap();
    assert_eq!(indices.slice(..1).unwrap().to_vec().unwrap(), [len as u64]);
    let mut totals = stream.alloc::<u8>(periods + 1).unwrap();
    one_run.reduce_into(&items, &items, op::Sum, &mut output, &mut totals, &mut count).unwrap();
    assert_eq!((count.read(), item_at(&totals, 0)), (Ok(1), sum_of_first(len)));
    let scan = prims::ScanByKey::exclusive(op::Sum).equality(&rising);
    scan.run_into(&items, &items, &mut output).unwrap();
    for index in [1 << 31, 1 << 32, len - 1] {
        assert_eq!(item_at(&output, index), sum_of_first(index % 251));
    }

    prims::select_in_place(&mut items, pred::lt(250), &mut count).unwrap();
    let kept = count_below(len, 250);
    assert_eq!(count.read(), Ok(kept as u64));
    // Any item that was overwritten too early would break a run of 0 to 249.
    let (kept_items, runs) = (items.slice(..kept).unwrap(), prims::Runs::new().equality(&rising));
    runs.reduce_into(kept_items, kept_items, op::Sum, &mut output, &mut totals, &mut count)
        .unwrap();
    assert_eq!(count.read(), Ok(periods as u64 + 1));
    let (sums, lengths) = prims::run_length_encode(totals.slice(..periods).unwrap()).unwrap();
    assert_eq!(sums.to_vec().unwrap(), [sum_of_first(250)]);
    assert_eq!(lengths.to_vec().unwrap(), [periods as u64]);
}

#[test]
#[ignore = "needs a GPU with 5 GB: cargo xtask test --device D"]
fn lookups_in_more_than_2_to_the_32_items_on_gpu() {
    let mut config = DeviceConfig::from_env().unwrap();
    config.allocator.all_managed = false;
    let stream = open_with(&chosen().info().id, config).unwrap().stream().unwrap();
    let len = BEYOND_32_BITS;
    let mut items = residues(&stream, len);

    let halves = prims::histogram(&items, prims::Bins::even(2, 0..251)).unwrap().to_vec().unwrap();
    assert_eq!(halves, [count_below(len, 126), len - count_below(len, 126)].map(|n| n as u64));
    let bytes = prims::Histogram::new(prims::Bins::even(1, 0..256));
    assert_eq!(bytes.run(&items).unwrap().to_vec().unwrap(), [len as u64]);
    assert_fails!(bytes.run_into(&items, stream.alloc::<u32>(1).unwrap()), Error::Type { .. });

    let last = stream.upload(&[len as u64 - 1]).unwrap();
    assert_eq!(prims::gather(&items, &last).unwrap().to_vec().unwrap(), [((len - 1) % 251) as u8]);
    let marker = stream.upload(&[255u8]).unwrap();
    prims::scatter(&marker, &last, &mut items).unwrap();
    assert_eq!(prims::find(&items, pred::gt(250)).unwrap().read(), Ok(len as u64 - 1));
    assert_eq!(prims::lower_bound(&items, &marker).unwrap().to_vec(), last.to_vec());
}

#[test]
#[ignore = "needs a GPU: cargo xtask test --device D"]
fn thousands_of_tiles_race_on_gpu() {
    let stream = chosen().stream().unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    let items: Vec<u32> = (0..20_000_003).map(|_| random.u32(..) >> random.u32(..24)).collect();
    let input = stream.upload(&items).unwrap();

    // A stable sort is the only order in which (key, index) rises.
    let order = prims::argsort(&input).unwrap().to_vec().unwrap();
    assert!(order.iter().map(|&at| (items[at as usize], at)).is_sorted_by(|a, b| a < b));

    let running = items.iter().scan(0u32, |sum, &item| {
        *sum = sum.wrapping_add(item);
        Some(*sum)
    });
    assert!(
        prims::inclusive_scan(&input, op::Sum).unwrap().to_vec().unwrap().into_iter().eq(running)
    );
    let large = prims::select(&input, pred::gt(1 << 20)).unwrap().to_vec().unwrap();
    assert!(large.iter().eq(items.iter().filter(|&&item| item > 1 << 20)));

    let floats: Vec<f32> = items.iter().map(|&item| item as f32).collect();
    let floats = stream.upload(&floats).unwrap();
    let scan = || prims::inclusive_scan(&floats, op::Sum).unwrap().to_bytes().unwrap();
    let first = scan();
    assert!((0..5).all(|_| scan() == first));
}
