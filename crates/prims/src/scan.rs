//! Prefix scans.

use gpu_core::{Dyn, Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, kernel_params};

use crate::block::lookback;
use crate::kernels::Template;
use crate::op::{BoundOperator, Op};
use crate::{kernels, tuning};

/// For each item, `op` over the items up to and including it. See [`Scan`].
pub fn inclusive_scan<T: Item>(input: impl AsSlice<T>, op: Op) -> Result<Buffer<T>> {
    Scan::inclusive(op).run(input)
}

/// For each item, `op` over the items before it. See [`Scan`].
pub fn exclusive_scan<T: Item>(input: impl AsSlice<T>, op: Op) -> Result<Buffer<T>> {
    Scan::exclusive(op).run(input)
}

/// A prefix scan, in one pass over the data.
///
/// Float sums are grouped by index alone, so they have the same bits on every run. Scratch is at
/// most 20 bytes for each tile of 4096 items or more.
///
/// ```
/// # use warpwave::prims::{self, op, Scan};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let mut sizes = stream.upload(&[3u32, 1, 4])?;
/// assert_eq!(prims::inclusive_scan(&sizes, op::Max)?.to_vec()?, [3, 3, 4]);
/// Scan::exclusive(op::Sum).initial(100).run_in_place(&mut sizes)?;
/// assert_eq!(sizes.to_vec()?, [100, 103, 104]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Scan<T> {
    op: Op,
    is_exclusive: bool,
    initial: Option<T>,
}

impl<T: Item> Scan<T> {
    /// Output `i` covers the items `0..=i`.
    pub fn inclusive(op: Op) -> Self {
        Self { op, is_exclusive: false, initial: None }
    }

    /// Output `i` covers the items `0..i`.
    pub fn exclusive(op: Op) -> Self {
        Self { op, is_exclusive: true, initial: None }
    }

    /// Starts from `initial` instead of the operator's identity.
    pub fn initial(self, initial: T) -> Self {
        Self { initial: Some(initial), ..self }
    }

    /// Scans into a new buffer of the input's length.
    pub fn run(&self, input: impl AsSlice<T>) -> Result<Buffer<T>> {
        let input = input.as_slice();
        let mut output = Buffer::like(input, input.dtype())?;
        self.run_into(input, &mut output)?;
        Ok(output)
    }

    /// Scans into `output`, which must have the input's capacity.
    pub fn run_into(&self, input: impl AsSlice<T>, mut output: impl AsSliceMut<T>) -> Result<()> {
        self.erase().queue(input.as_slice().erase(), output.as_slice_mut().erase())
    }

    /// Replaces `items` with their scan.
    pub fn run_in_place(&self, mut items: impl AsSliceMut<T>) -> Result<()> {
        let items = items.as_slice_mut().erase();
        // SAFETY: each item is read and then written by one thread.
        self.erase().queue(unsafe { items.alias() }, items)
    }

    fn erase(&self) -> Scan<Dyn> {
        Scan { op: self.op, is_exclusive: self.is_exclusive, initial: self.initial.map(T::into) }
    }
}

kernel_params! {
    struct ScanParams<'a> {
        input: Slice<'a>,
        output: SliceMut<'a>,
        identity: Dyn,
        initial: Dyn,
        is_exclusive: u32,
        states: SliceMut<'a, u64>,
    }
}

impl Scan<Dyn> {
    fn queue(self, input: Slice<'_>, output: SliceMut<'_>) -> Result<()> {
        let (stream, dtype, len) = (input.stream(), input.dtype(), input.capacity());
        let BoundOperator { functor, identity, .. } = self.op.bind(dtype)?;
        let initial = self.initial.unwrap_or(identity);
        initial.dtype().require("the initial value", dtype)?;
        output.as_slice().require_like("the output", input)?;
        if len == 0 {
            return Ok(());
        }

        let shape = tuning::scan(stream.device().target(), dtype.container_bytes());
        let name = Template::new("ww::Scan").arg(functor.item).arg(&functor).arg(shape.items);
        // SAFETY: both slices have the kernel's type and the same capacity.
        let kernel = unsafe { kernels::load(stream, "scan.cu", name, shape) }?;
        // The half types are summed as f32, which takes no more words of state than they would.
        let mut states = lookback::states(stream, shape.tiles(len), dtype.container_bytes())?;
        let (states, is_exclusive) = (states.as_slice_mut(), self.is_exclusive.into());
        let params = ScanParams { input, output, identity, initial, is_exclusive, states };
        kernel.launch(stream, shape.work(len), params)
    }
}
