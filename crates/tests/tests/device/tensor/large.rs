//! Tensors whose elements 32 bits cannot count. They repeat one row, so they take no time to check.

use warpwave::kernel::{Kernel, KernelSpec, Work, kernel_params};

use super::reference::*;
use crate::support::*;

/// It has an odd factor, so an index that wraps at a power of two lands on other data.
const COLUMNS: usize = 251 * 32;

const SOURCE: &str = r"
template <class Word>
struct FindBreak {
  struct Params { ww::Span<const Word> items; ww::Span<const Word> row; ww::Span<ww::u64> first; };
  struct Shared {};
  static WW_DEVICE void run(const Params& params, Shared&) {
    const ww::u64 stride = ww::u64(ww::block_count()) * ww::BLOCK_THREADS;
    ww::u64 i = ww::u64(ww::block_index()) * ww::BLOCK_THREADS + ww::thread_index();
    while (i < params.items.size() && params.items[i] == params.row[i % params.row.size()]) i += stride;
    if (i < params.items.size()) ww::atomic_min(&params.first[0], i);
  }
};";

kernel_params! {
    struct FindBreak<'a> { items: Slice<'a>, row: Slice<'a>, first: SliceMut<'a, u64> }
}

#[track_caller]
fn assert_repeats(items: Slice<'_>, row: &[u8], rows: usize) {
    let (stream, dtype) = (items.stream(), items.dtype());
    let row = stream.upload_bytes(dtype, row).unwrap();
    assert_eq!(items.capacity(), rows * row.capacity());
    let spec = KernelSpec::new(format!("FindBreak<ww::u{}>", dtype.bits()), SOURCE, 256);
    // SAFETY: the kernel stays below each slice's length, and its word has their items' size.
    let kernel: Kernel<FindBreak> = unsafe { stream.device().kernel(&spec) }.unwrap();
    let mut first = stream.scalar(u64::MAX).unwrap();
    let params = FindBreak { items, row: row.as_slice(), first: first.as_slice_mut() };
    kernel.launch(stream, Work::items(items.capacity() as u64, 1 << 14), params).unwrap();
    assert_eq!(first.read(), Ok(u64::MAX), "the first wrong item");
}

fn check_repeated_rows(stream: &Stream, rows: usize) {
    let (dtype, sizes, small) = (DType::BF16, [rows, COLUMNS], SMALL_FLOATS[1]);
    // A NaN has no fixed bits to compare.
    let finite =
        Values::random(dtype, 2 * COLUMNS, 6).to_f32().into_iter().filter(|x| x.is_finite());
    let row = Values::nearest(dtype, finite.take(COLUMNS));
    let storage = row.upload(stream);
    let repeated =
        TensorView::new(storage.as_slice(), flat(&row).broadcast(&sizes).unwrap()).unwrap();

    let codes = small.encode(&row.to_f32());
    let (packed_row, row) = (bit_stream(small.dtype, &codes), small.decode(&codes, dtype));
    let mut bytes = pack(&repeated, small.dtype).unwrap().erase();
    assert_repeats(bytes.as_slice(), &packed_row, rows);
    let desc = TensorDesc::row_major(small.dtype, &sizes).unwrap();
    let mut values = unpack(&TensorView::new(bytes.as_slice(), desc).unwrap(), dtype).unwrap();
    assert_repeats(values.as_slice(), &row.to_bytes(), rows);

    let dense = TensorView::row_major(values.as_slice(), &sizes).unwrap();
    bytes.as_slice_mut().fill_bytes(0).unwrap();
    pack_into(&dense, small.dtype, &mut bytes).unwrap();
    assert_repeats(bytes.as_slice(), &packed_row, rows);

    for format in [BlockFormat::Mxfp8E4m3, BlockFormat::Nvfp4] {
        // Without its last column, a row is padded and no longer follows the one before.
        for columns in [COLUMNS, COLUMNS - 1] {
            let expected =
                Blocks::of(&row.to_f32()[..columns], &[columns], format, ScaleRule::Floor);
            let view =
                TensorView::new(values.as_slice(), dense.desc().narrow(1, 0, columns).unwrap());
            let found = quantize(&view.unwrap(), format).unwrap();
            assert_repeats(found.data(), &expected.data(), rows);
            assert_repeats(found.scales(), &expected.scales, rows);
            let restored = found.dequantize(dtype).unwrap();
            assert_repeats(restored.as_slice(), &expected.dequantize(dtype).to_bytes(), rows);
        }
    }

    let mut last = values.as_slice_mut().slice(rows * COLUMNS - 1..).unwrap();
    last.set(bf16::from_f32(2688.0).into()).unwrap();
    let found =
        quantize(&TensorView::row_major(values.as_slice(), &sizes).unwrap(), BlockFormat::Nvfp4);
    assert_eq!(found.unwrap().global_scale().unwrap().to_bytes().unwrap(), 1f32.to_le_bytes());
}

#[apply(every_device)]
fn a_few_repeated_rows(device: Device) {
    check_repeated_rows(&device.stream().unwrap(), 3);
}

#[test]
#[ignore = "needs a GPU with 40 GB: cargo xtask test --device D"]
fn more_than_2_to_the_32_elements_on_gpu() {
    let Roomy { stream, .. } = &Roomy::new(38 << 30);
    check_repeated_rows(stream, (1 << 32) / (COLUMNS - 1) + 77);
}
