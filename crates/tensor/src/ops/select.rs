//! The elements that a mask picks, and the coordinates of those that are not zero.

use gpu_core::{DType, Dyn, Result};
use prims::func::Map;
use prims::{Reduce, op, pred};
use runtime::{AsSlice, AsSliceMut, Scalar, Slice};

use super::allocate::{Allocate, result};
use super::layout::{Dense, Staged};
use super::types::input_type;
use crate::{TensorDesc, TensorView};

/// The elements of `x` where `mask`, of bools, is true, in row-major order. The two are broadcast
/// to each other. It waits for the number of results.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[3i32, 1, 2, 0, 5, 4])?;
/// let x = TensorView::row_major(&items, &[2, 3])?;
/// let columns = stream.upload_bytes(warpwave::DType::Bool, &[1, 0, 1])?;
/// let mask = TensorView::row_major(&columns, &[3])?;
/// assert_eq!(ops::masked_select(&x, &mask, &stream)?.to_vec::<i32>()?, [3, 2, 0, 4]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn masked_select<A: Allocate>(
    x: &TensorView<'_>,
    mask: &TensorView<'_>,
    out: &A,
) -> Result<A::Tensor> {
    let (stream, dtype) = (x.stream(), input_type(x)?);
    mask.desc().dtype().require("the mask", DType::Bool)?;
    stream.require_same(mask.stream(), "the mask")?;
    let sizes = common_sizes(x.desc(), mask.desc());
    let x = x.with_desc(x.desc().broadcast(&sizes)?)?;
    let mask = mask.with_desc(mask.desc().broadcast(&sizes)?)?;
    let (input, flags) = (Dense::new(&x)?, Dense::new(&mask)?);
    let (count, counter) = count_nonzero(flags.as_slice())?;
    let mut selected = result(out, stream, dtype, &[count])?;
    if count > 0 {
        prims::select_into(input, pred::flags(&flags), &mut selected, counter)?;
    }
    Ok(selected)
}

/// A row for each element of `x` that is not zero, with its coordinates, in row-major order. It
/// waits for the number of rows.
///
/// ```
/// # use warpwave::tensor::{TensorView, ops};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[0i32, 7, 9, 0])?;
/// let x = TensorView::row_major(&items, &[2, 2])?;
/// assert_eq!(ops::nonzero(&x, &stream)?.to_vec::<i64>()?, [0, 1, /* row 1 */ 1, 0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn nonzero<A: Allocate>(x: &TensorView<'_>, out: &A) -> Result<A::Tensor> {
    let (stream, dtype, sizes) = (x.stream(), input_type(x)?, x.desc().sizes());
    let input = Dense::new(x)?;
    let (count, counter) = count_nonzero(input.as_slice())?;
    let mut coordinates = result(out, stream, DType::I64, &[count, sizes.len()])?;
    if count == 0 || sizes.is_empty() {
        return Ok(coordinates);
    }

    // One dimension after the other. The first one's place holds the flat indices until last.
    let mut staged = Staged::new(coordinates.as_slice_mut(), &[count, sizes.len()], &[1, count])?;
    let (mut flat, mut others) = staged.place().typed::<i64>()?.split_at(count)?;
    prims::select_indices_into(input, pred::ne(Dyn::from_bits(dtype, 0)), &mut flat, counter)?;
    let mut stride = 1;
    for (dim, &size) in sizes.iter().enumerate().rev().filter(|_| sizes.len() > 1) {
        // SAFETY: it is unsigned arithmetic, and a tensor with elements has no size of 0.
        let coordinate = unsafe { Map::<i64, i64>::new("u64(x) / stride % size") };
        let coordinate = coordinate.arg("stride", stride as u64).arg("size", size as u64);
        match dim.checked_sub(1) {
            None => prims::transform_in_place(&mut flat, &coordinate),
            Some(other) => {
                let place = others.as_slice_mut().slice(other * count..dim * count)?;
                prims::transform_into(&flat, &coordinate, place)
            }
        }?;
        stride *= size;
    }
    staged.finish()?;
    Ok(coordinates)
}

/// The only sizes to which both can be broadcast, if there are any.
fn common_sizes(a: &TensorDesc, b: &TensorDesc) -> Vec<usize> {
    let (longer, shorter) = if a.rank() >= b.rank() { (a, b) } else { (b, a) };
    let mut sizes = longer.sizes().to_vec();
    for (size, &other) in sizes.iter_mut().rev().zip(shorter.sizes().iter().rev()) {
        *size = if *size == 1 { other } else { *size };
    }
    sizes
}

/// Waits for the number of items that are not zero. The scalar that held it can be used again.
fn count_nonzero(items: Slice<'_>) -> Result<(usize, Scalar<u64>)> {
    // SAFETY: it only compares its operand.
    let is_nonzero = unsafe { Map::<Dyn, u64>::new("x != 0") };
    let counter = Reduce::new(op::Sum).map(&is_nonzero).run(items)?;
    let count = items.with_len(&counter)?.read_len()?;
    Ok((count, counter))
}
