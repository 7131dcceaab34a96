//! Keeping some items, in order.

use gpu_core::{DType, Error, Item, Kind, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, FaultFlag, Scalar, Slice, SliceMut, kernel_params};

use crate::block::lookback;
use crate::function::Packed;
use crate::kernels::{self, Template, moved_as};
use crate::pred::{Predicate, Test};
use crate::tuning;

/// The items of `input` that pass `predicate`, in their order.
///
/// The result has the input's capacity, and its length stays on the device.
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let items = stream.upload(&[5i32, -1, 7, 0])?;
/// assert_eq!(prims::select(&items, pred::gt(0))?.to_vec()?, [5, 7]);
/// let flags = stream.upload(&[0u8, 1, 0, 1])?;
/// assert_eq!(prims::select(&items, pred::flags(&flags))?.to_vec()?, [-1, 0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn select<T: Item>(input: impl AsSlice<T>, predicate: Predicate<'_, T>) -> Result<Buffer<T>> {
    let input = input.as_slice();
    let stream = input.stream();
    let mut output = Buffer::new(stream, input.dtype(), input.capacity(), MemoryKind::Device)?;
    if input.capacity() == 0 {
        return check(input.erase(), &predicate.0).map(|()| output);
    }
    let mut kept = Scalar::new(stream, DType::U64)?;
    select_into(input, predicate, &mut output, &mut kept)?;
    output.with_len(kept)
}

/// Like [`select`], to the front of `output`. The number of items that pass goes to `kept`.
///
/// `output` may be smaller than the input. If more items pass than it has room for, it gets the
/// first ones, `kept` still counts all, and the stream's next wait returns an error.
pub fn select_into<T: Item>(
    input: impl AsSlice<T>,
    predicate: Predicate<'_, T>,
    mut output: impl AsSliceMut<T>,
    mut kept: impl AsSliceMut<u64>,
) -> Result<()> {
    run(input.as_slice().erase(), predicate.0, output.as_slice_mut().erase(), kept.as_slice_mut())
}

kernel_params! {
    struct SelectParams<'a> {
        input: Slice<'a>,
        flags: Option<Slice<'a>>,
        test: Packed,
        output: SliceMut<'a>,
        kept: SliceMut<'a, u64>,
        states: SliceMut<'a, u64>,
        fault: FaultFlag,
    }
}

fn check(input: Slice<'_>, test: &Test<'_>) -> Result<()> {
    match test {
        Test::Flags(flags) => {
            let found = flags.dtype();
            if found.bits() != 8 || found.kind() == Kind::SmallFloat {
                let expected = "u8, i8 or bool".into();
                return Err(Error::Type { operand: "the flags", found, expected });
            }
            flags.require("the flags", input.stream(), input.capacity())
        }
        _ => test.functor(input.dtype()).map(drop),
    }
}

fn run(
    input: Slice<'_>,
    test: Test<'_>,
    output: SliceMut<'_>,
    mut kept: SliceMut<'_, u64>,
) -> Result<()> {
    let (stream, dtype, len) = (input.stream(), input.dtype(), input.capacity());
    check(input, &test)?;
    stream.require_same(output.stream(), "the output")?;
    output.dtype().require("the output", dtype)?;
    kept.as_slice().require("the count", stream, 1)?;
    if len == 0 {
        return kept.set(0);
    }

    let flags = if let Test::Flags(flags) = test { Some(flags) } else { None };
    let name = Template::new("ww::Select");
    let (name, test) = match test.functor(dtype)? {
        Some(test) => (name.arg(dtype).arg(Template::new("ww::KeepIf").arg(&test)), test.arguments),
        None => (name.arg(moved_as(Some(dtype))).arg("ww::KeepFlagged"), Packed::default()),
    };
    let shape = tuning::select(stream.device().target(), dtype.container_bytes());
    let name = name.arg(shape.items);
    // SAFETY: types and capacities are checked above, and the kernel bounds its writes itself.
    let kernel = unsafe { kernels::load(stream, "compact/select.cu", name, shape) }?;
    let mut states = lookback::states(stream, shape.tiles(len), DType::U64.container_bytes())?;
    let (states, fault) = (states.as_slice_mut(), FaultFlag);
    let params = SelectParams { input, flags, test, output, kept, states, fault };
    kernel.launch(stream, shape.work(len), params)
}
