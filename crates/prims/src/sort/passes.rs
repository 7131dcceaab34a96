//! The least-significant-digit sort: one count of all digits, then one pass for each.

use std::ops::Range;

use gpu_core::{DType, Result, Work};
use runtime::{AsSlice, AsSliceMut, Slice, SliceMut, kernel_params};

use super::route::{Column, Route};
use crate::kernels::{self, moved_as};
use crate::order::KeyOrder;
use crate::tuning::{self, Shape};

// As in `rank.cuh`.
const DIGIT_BITS: u32 = 8;
const DIGITS: usize = 1 << DIGIT_BITS;

/// One for each pass of the widest key, and a whole cache line.
const TICKETS: usize = 16;

kernel_params! {
    struct CountParams<'a> {
        keys: Slice<'a>,
        flip: u64,
        infinity: u64,
        shift: u32,
        mask: u64,
        counts: SliceMut<'a, u64>,
    }
}

kernel_params! {
    struct PassParams<'a> {
        unsorted: Slice<'a>,
        keys_in: Option<Slice<'a>>,
        keys_out: Option<SliceMut<'a>>,
        values_in: Option<Slice<'a>>,
        values_out: Option<SliceMut<'a>>,
        flip: u64,
        infinity: u64,
        pass: u32,
        shift: u32,
        mask: u32,
        counts: Slice<'a, u64>,
        tickets: SliceMut<'a, u64>,
        states: SliceMut<'a, u64>,
    }
}

/// Sorts by `bits` of the keys' ordinals.
///
/// # Safety
///
/// `keys` must start from `unsorted`, whose type `order` is for. Both columns must have its stream
/// and capacity and one type each, and `bits` must start below the keys' width.
pub(super) unsafe fn run(
    unsorted: Slice<'_>,
    order: KeyOrder,
    bits: Range<u32>,
    keys: Column<'_>,
    values: Option<Column<'_>>,
) -> Result<()> {
    let (stream, len) = (unsorted.stream(), unsorted.capacity());
    let (target, key_bytes) = (stream.device().target(), unsorted.dtype().container_bytes());
    let value_dtype = values.as_ref().map(Column::dtype);
    let (count_shape, copies) = tuning::count_digits(target, key_bytes);
    let shape =
        tuning::radix_pass(target, key_bytes, value_dtype.map_or(0, DType::container_bytes));
    let less = order.cpp_name();
    let count = format!("ww::CountDigits<{less}, {}, {copies}>", count_shape.items);
    let scatter = format!("ww::RadixPass<{less}, {}, {}>", moved_as(value_dtype), shape.items);
    // SAFETY: the caller vouches for the columns. The passes stay in bounds because they see the
    // keys that were counted: no graph can run in between.
    let (count, scatter) = unsafe {
        let count = kernels::load(stream, "sort/count.cu", count, count_shape)?;
        (count, kernels::load(stream, "sort/pass.cu", scatter, shape)?)
    };

    // With no bits, one pass over a digit that is always zero copies the input.
    let passes = (bits.end - bits.start).div_ceil(DIGIT_BITS).max(1);
    let mut keys = Route::new(keys, passes)?;
    let mut values = values.map(|values| Route::new(values, passes)).transpose()?;
    let mut scratch = stream.zeros(TICKETS + (passes as usize + shape.tiles(len)) * DIGITS)?;
    let (mut tickets, rest) = scratch.as_slice_mut().split_at(TICKETS)?;
    let (mut counts, mut states) = rest.split_at(passes as usize * DIGITS)?;

    let KeyOrder { flip, infinity, .. } = order;
    stream.uninterrupted(|| {
        let params = CountParams {
            keys: unsorted,
            flip,
            infinity,
            shift: bits.start,
            mask: u64::MAX.unbounded_shr(u64::BITS - (bits.end - bits.start)),
            counts: counts.as_slice_mut(),
        };
        count.launch(stream, count_work(count_shape, len), params)?;
        keys.prepare()?;
        values.as_mut().map_or(Ok(()), Route::prepare)?;

        for pass in 0..passes {
            let shift = bits.start + pass * DIGIT_BITS;
            let (keys_in, keys_out) = keys.leg(pass);
            let (values_in, values_out) = values.as_mut().map_or((None, None), |v| v.leg(pass));
            let params = PassParams {
                unsorted,
                keys_in,
                keys_out,
                values_in,
                values_out,
                flip,
                infinity,
                pass,
                shift,
                mask: (1 << (bits.end - shift).min(DIGIT_BITS)) - 1,
                counts: counts.as_slice(),
                tickets: tickets.as_slice_mut(),
                states: states.as_slice_mut(),
            };
            scatter.launch(stream, shape.work(len), params)?;
        }
        Ok(())
    })
}

/// A few blocks a multiprocessor, but so many that a block's 32-bit counters cannot overflow.
fn count_work(shape: Shape, len: usize) -> Work {
    let against_overflow = u32::try_from(len.div_ceil(1 << 31)).unwrap_or(u32::MAX);
    let per_multiprocessor = shape.resident_blocks.max(against_overflow);
    shape.work(len).per_multiprocessor(per_multiprocessor)
}
