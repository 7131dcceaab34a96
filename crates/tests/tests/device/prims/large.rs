//! Sizes at which a GPU is full of blocks, and at which 32 bits no longer count the items.
//!
//! The data is made and checked on the device. Item `i` is the byte `i % 251`, so every result has
//! a closed form.

use warpwave::kernel::{Kernel, KernelSpec, Work, kernel_params};
use warpwave::prims::func::Equality;
use warpwave::prims::{Segments, TopK};

use crate::support::*;

const BEYOND_32_BITS: usize = (1 << 32) + 12_345;

const PERIOD: usize = 251;

/// Sets each item to `FORMULA`, and counts those that it had to change.
const SOURCE: &str = r"
struct Impose {
  struct Params { ww::Span<ww::u8> items; ww::u64 len; ww::Span<ww::u64> changed; };
  struct Shared {};
  static WW_DEVICE void run(const Params& params, Shared&) {
    const ww::u64 len = params.len;
    const ww::u64 first = ww::u64(ww::block_index()) * ww::BLOCK_THREADS + ww::thread_index();
    const ww::u64 stride = ww::u64(ww::block_count()) * ww::BLOCK_THREADS;
    ww::u64 changed = 0;
    for (ww::u64 i = first; i < params.items.size(); i += stride) {
      const ww::u8 wanted = ww::u8(FORMULA);
      changed += params.items[i] != wanted;
      params.items[i] = wanted;
    }
    if (changed != 0) ww::atomic_add(params.changed.data, changed);
  }
};";

kernel_params! {
    struct ImposeParams<'a> { items: SliceMut<'a, u8>, len: usize, changed: SliceMut<'a, u64> }
}

/// Sets item `i` to `formula`, a C++ expression of `i` and `len`. Gives how many were different.
fn impose(items: &mut Buffer<u8>, formula: &str, len: usize) -> u64 {
    let stream = items.stream().clone();
    let spec = KernelSpec::new("Impose", SOURCE.replace("FORMULA", formula), 256);
    // SAFETY: the kernel stays below the slice's length.
    let kernel: Kernel<ImposeParams> = unsafe { stream.device().kernel(&spec) }.unwrap();
    let work = Work::items(items.capacity() as u64, 1 << 14).per_multiprocessor(8);
    let mut changed = stream.scalar(0u64).unwrap();
    let params = ImposeParams { items: items.as_slice_mut(), len, changed: changed.as_slice_mut() };
    kernel.launch(&stream, work, params).unwrap();
    changed.read().unwrap()
}

fn residues(stream: &Stream, len: usize) -> Buffer<u8> {
    let mut items = stream.alloc(len).unwrap();
    impose(&mut items, "i % 251", len);
    items
}

/// The items of `residues(len)` that are less than `value`.
fn count_below(len: usize, value: usize) -> usize {
    len / PERIOD * value + (len % PERIOD).min(value)
}

fn sum_of_first(len: usize) -> u8 {
    (len / 251 * (250 * 251 / 2) + (0..len % 251).sum::<usize>()) as u8
}

fn item_at(items: &Buffer<u8>, index: usize) -> u8 {
    items.slice(index..=index).unwrap().to_vec().unwrap()[0]
}

/// The formula of item `index` of the sorted `residues(len)`. The first `len % 251` values have one
/// copy more than the others.
fn sorted_residue(index: &str) -> String {
    format!(
        "{index} < len % 251 * (len / 251 + 1) ? {index} / (len / 251 + 1) : ({index} - len % 251) / (len / 251)"
    )
}

#[rstest_reuse::template]
#[rstest]
#[case::below_2_to_the_31_on_gpu((1 << 31) - 3)]
#[case::past_2_to_the_32_on_gpu(BEYOND_32_BITS)]
#[ignore = "needs a GPU with 14 GiB: cargo xtask test --device D"]
fn large_lens(#[case] len: usize) {}

#[apply(large_lens)]
fn reduce(len: usize) {
    let Roomy { stream, .. } = &Roomy::new(len + len / 8);
    let mut items = residues(stream, len);
    assert_eq!(prims::reduce(&items, op::Sum).unwrap().read(), Ok(sum_of_first(len)));

    items.slice_mut(len - 2..).unwrap().fill_bytes(255).unwrap();
    assert_eq!(prims::argmax(&items).unwrap().1.read(), Ok(len as u64 - 2));
    let (value, narrow_index) = (stream.scalar(0u8).unwrap(), stream.scalar(0i32).unwrap());
    assert_eq!(prims::argmax_into(&items, value, narrow_index).is_ok(), len <= 1 << 31);
}

#[apply(large_lens)]
fn scan(len: usize) {
    let Roomy { stream, .. } = &Roomy::new(2 * len + len / 8);
    let mut sums = prims::exclusive_scan(residues(stream, len), op::Sum).unwrap();
    let formula = "i / 251 * (250 * 251 / 2) + (i % 251) * (i % 251 - 1) / 2";
    assert_eq!(impose(&mut sums, formula, len), 0);
}

#[apply(large_lens)]
fn select(len: usize) {
    let Roomy { stream, .. } = &Roomy::new(2 * len + len / 8);
    let items = residues(stream, len);
    for bound in [200, PERIOD] {
        let mut kept = prims::select(&items, pred::lt(bound as u8)).unwrap();
        assert_eq!(kept.read_len(), Ok(count_below(len, bound)));
        assert_eq!(impose(&mut kept, "i % len", bound), 0);
    }
}

#[apply(large_lens)]
fn sort(len: usize) {
    let Roomy { stream, .. } = &Roomy::new(3 * len);
    let mut items = residues(stream, len);
    prims::sort(&mut items).unwrap();
    assert_eq!(impose(&mut items, &sorted_residue("i"), len), 0);
}

#[apply(large_lens)]
fn segmented_sort(len: usize) {
    let Roomy { stream, .. } = &Roomy::new(2 * len + len / 8);
    let (mut items, whole) = (residues(stream, len), stream.upload(&[0, len as u64]).unwrap());
    Sort::new().segments(prims::Segments::offsets(&whole)).run_in_place(&mut items).unwrap();
    assert_eq!(impose(&mut items, &sorted_residue("i"), len), 0);
}

#[apply(large_lens)]
fn merge(len: usize) {
    // First the output has about the length, and then each input.
    for len in [len / 2, len] {
        let Roomy { stream, .. } = &Roomy::new(3 * len + len / 8);
        let mut sorted = stream.alloc(len).unwrap();
        impose(&mut sorted, &sorted_residue("i"), len);
        let mut merged = prims::merge(&sorted, &sorted).unwrap();
        assert_eq!(merged.capacity(), 2 * len);
        assert_eq!(impose(&mut merged, &sorted_residue("i / 2"), len), 0);
    }
}

#[apply(large_lens)]
fn top_k(len: usize) {
    let Roomy { stream, .. } = &Roomy::new(len + len / 8);
    let mut items = residues(stream, len);

    // The last copy of a value near the median.
    let (value, index) = prims::kth_value(&items, count_below(len, 126)).unwrap();
    let last_copy = (len - 1 - 125) / PERIOD * PERIOD + 125;
    assert_eq!((value.read(), index.read()), (Ok(125), Ok(last_copy as u64)));

    let peaks = [len / 2, len - 2, len - 1];
    for peak in peaks {
        items.slice_mut(peak..=peak).unwrap().set(255).unwrap();
    }
    for k in [1000, 100_000] {
        let (top, indices) = prims::top_k(&items, k).unwrap();
        let wanted = peaks.into_iter().chain((250..).step_by(PERIOD)).take(k);
        assert!(indices.to_vec().unwrap().into_iter().eq(wanted.map(|index| index as u64)));
        assert_eq!(top.to_vec().unwrap(), [vec![255; 3], vec![250; k - 3]].concat());
    }

    let offsets = stream.upload(&[0, 7, len as u64 - 1, len as u64]).unwrap();
    let (_, indices) = TopK::largest(2).segments(Segments::offsets(&offsets)).run(&items).unwrap();
    let wanted = [6, 5, peaks[0], peaks[1], peaks[2], usize::MAX].map(|index| index as u64);
    assert_eq!(indices.to_vec().unwrap(), wanted);
}

#[test]
#[ignore = "needs a GPU with 12 GB: cargo xtask test --device D"]
fn compactions_and_runs_of_more_than_2_to_the_32_items_on_gpu() {
    let (len, periods) = (BEYOND_32_BITS, BEYOND_32_BITS / 251);
    let Roomy { stream, .. } = &Roomy::new(2 * len + len / 2);
    let mut items = residues(stream, len);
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
    let one_run = prims::Runs::new().by(&always);
    one_run.encode_into(&items, &mut output, &mut indices, &mut count).unwrap();
    assert_eq!(indices.slice(..1).unwrap().to_vec().unwrap(), [len as u64]);
    let mut totals = stream.alloc::<u8>(periods + 1).unwrap();
    one_run.reduce_into(&items, &items, op::Sum, &mut output, &mut totals, &mut count).unwrap();
    assert_eq!((count.read(), item_at(&totals, 0)), (Ok(1), sum_of_first(len)));
    let scan = prims::ScanByKey::exclusive(op::Sum).by(&rising);
    scan.run_into(&items, &items, &mut output).unwrap();
    for index in [1 << 31, 1 << 32, len - 1] {
        assert_eq!(item_at(&output, index), sum_of_first(index % 251));
    }

    prims::select_in_place(&mut items, pred::lt(250), &mut count).unwrap();
    let kept = count_below(len, 250);
    assert_eq!(count.read(), Ok(kept as u64));
    // Any item that was overwritten too early would break a run of 0 to 249.
    let (kept_items, runs) = (items.slice(..kept).unwrap(), prims::Runs::new().by(&rising));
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
    let Roomy { stream, .. } = &Roomy::new(5 << 30);
    let len = BEYOND_32_BITS;
    let mut items = residues(stream, len);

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
