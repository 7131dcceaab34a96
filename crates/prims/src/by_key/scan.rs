//! Prefix scans that start afresh at each run of equal keys.

use gpu_core::{Dyn, Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, kernel_params};

use super::{Keyed, KeyedInput};
use crate::compact::Runs;
use crate::func::Equality;
use crate::function::{Packed, pack};
use crate::op::Operator;
use crate::tuning;

/// For each value, `op` over its run's values up to and including it. See [`ScanByKey`].
///
/// ```
/// # use warpwave::prims::{self, op};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (keys, values) = (stream.upload(&[7u8, 7, 7, 3])?, stream.upload(&[1u32, 2, 4, 8])?);
/// assert_eq!(prims::inclusive_scan_by_key(&keys, &values, op::Sum)?.to_vec()?, [1, 3, 7, 8]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn inclusive_scan_by_key<K: Item, V: Item>(
    keys: impl AsSlice<K>,
    values: impl AsSlice<V>,
    op: impl Into<Operator<V>>,
) -> Result<Buffer<V>> {
    ScanByKey::inclusive(op).run(keys, values)
}

/// For each value, `op` over its run's values before it. See [`ScanByKey`].
///
/// ```
/// # use warpwave::prims::{self, op};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (keys, values) = (stream.upload(&[7u8, 7, 7, 3])?, stream.upload(&[1u32, 2, 4, 8])?);
/// assert_eq!(prims::exclusive_scan_by_key(&keys, &values, op::Sum)?.to_vec()?, [0, 1, 3, 0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn exclusive_scan_by_key<K: Item, V: Item>(
    keys: impl AsSlice<K>,
    values: impl AsSlice<V>,
    op: impl Into<Operator<V>>,
) -> Result<Buffer<V>> {
    ScanByKey::exclusive(op).run(keys, values)
}

/// A prefix scan of the values in each run of equal keys, as [`Runs`] finds them.
///
/// It is one pass, with scratch of under 1% of the input. The operator need not commute. Terms are
/// grouped by index alone, so float sums have the same bits on every run.
///
/// ```
/// # use warpwave::prims::{op, ScanByKey};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (keys, mut values) = (stream.upload(&[7u8, 7, 7, 3])?, stream.upload(&[1u32, 2, 4, 8])?);
/// ScanByKey::exclusive(op::Sum).initial(100).run_in_place(&keys, &mut values)?;
/// assert_eq!(values.to_vec()?, [100, 101, 103, 100]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ScanByKey<K, V> {
    runs: Runs<K>,
    op: Operator<V>,
    is_exclusive: bool,
    initial: Option<V>,
}

impl<K: Item, V: Item> ScanByKey<K, V> {
    /// Output `i` covers its run's values up to and including value `i`.
    pub fn inclusive(op: impl Into<Operator<V>>) -> Self {
        Self { runs: Runs::new(), op: op.into(), is_exclusive: false, initial: None }
    }

    /// Output `i` covers its run's values before value `i`.
    pub fn exclusive(op: impl Into<Operator<V>>) -> Self {
        Self { is_exclusive: true, ..Self::inclusive(op) }
    }

    /// Starts each run from `initial` instead of the operator's identity.
    pub fn initial(self, initial: V) -> Self {
        Self { initial: Some(initial), ..self }
    }

    /// Finds the runs as [`Runs::by`] does.
    pub fn by(self, equality: &Equality<K>) -> Self {
        Self { runs: self.runs.by(equality), ..self }
    }

    /// Scans into a new buffer of the keys' length.
    pub fn run(&self, keys: impl AsSlice<K>, values: impl AsSlice<V>) -> Result<Buffer<V>> {
        let mut output = Buffer::like(&keys, values.as_slice().dtype())?;
        self.run_into(keys, values, &mut output)?;
        Ok(output)
    }

    /// Scans into `output`, which must have the keys' capacity.
    pub fn run_into(
        &self,
        keys: impl AsSlice<K>,
        values: impl AsSlice<V>,
        mut output: impl AsSliceMut<V>,
    ) -> Result<()> {
        self.queue(
            keys.as_slice().erase(),
            values.as_slice().erase(),
            output.as_slice_mut().erase(),
        )
    }

    /// Replaces `values` with their scan.
    pub fn run_in_place(
        &self,
        keys: impl AsSlice<K>,
        mut values: impl AsSliceMut<V>,
    ) -> Result<()> {
        let values = values.as_slice_mut().erase();
        // SAFETY: each value is read and then written by one thread.
        self.queue(keys.as_slice().erase(), unsafe { values.alias() }, values)
    }

    fn queue(&self, keys: Slice<'_>, values: Slice<'_>, output: SliceMut<'_>) -> Result<()> {
        let keyed = Keyed::new(keys, values, self.runs.same(keys.dtype())?, &self.op.0)?;
        queue(&keyed, self.initial.map(V::into), self.is_exclusive, output)
    }
}

kernel_params! {
    struct ScanByKeyParams<'a> {
        input: KeyedInput<'a>,
        output: SliceMut<'a>,
        initial: Packed,
        is_exclusive: u32,
    }
}

fn queue(
    keyed: &Keyed<'_>,
    initial: Option<Dyn>,
    is_exclusive: bool,
    output: SliceMut<'_>,
) -> Result<()> {
    let (stream, len) = (keyed.keys.stream(), keyed.keys.capacity());
    let initial = initial.unwrap_or(keyed.op.identity);
    initial.dtype().require("the initial value", keyed.values.dtype())?;
    output.as_slice().require_like("the output", keyed.values)?;
    if len == 0 {
        return Ok(());
    }

    // SAFETY: the output has the values' type and capacity.
    let (kernel, work, mut scratch) =
        unsafe { keyed.prepare("by_key/scan.cu", "ww::ScanByKey", tuning::compact::scan_by_key) }?;
    let (input, initial, is_exclusive) =
        (keyed.input(&mut scratch), pack(initial), is_exclusive.into());
    kernel.launch(stream, work, ScanByKeyParams { input, output, initial, is_exclusive })
}
