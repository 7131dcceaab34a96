//! Reductions and scans of the values in each run of equal keys.

mod reduce;
mod scan;

use gpu_core::{Result, Target, Work};
use runtime::{Buffer, Kernel, Params, Slice, SliceMut, kernel_params};

pub use self::reduce::reduce_by_key;
pub use self::scan::{ScanByKey, exclusive_scan_by_key, inclusive_scan_by_key};
use crate::block::batches::{self, Batching, Division};
use crate::block::lookback;
use crate::function::{Functor, Packed, pack};
use crate::kernels::{self, Template};
use crate::op::{AnyOperator, BoundOperator};
use crate::tuning::compact::BatchShape;

kernel_params! {
    struct KeyedInput<'a> {
        keys: Slice<'a>,
        values: Slice<'a>,
        same: Packed,
        op: Packed,
        identity: Packed,
        batching: Batching,
        states: SliceMut<'a, u64>,
    }
}

/// The states of a look-back, and the batching that they were counted for.
struct Scratch {
    batching: Batching,
    states: Buffer<u64>,
}

/// The checked operands that both algorithms have.
struct Keyed<'a> {
    keys: Slice<'a>,
    values: Slice<'a>,
    same: Functor,
    op: BoundOperator,
}

impl<'a> Keyed<'a> {
    fn new(keys: Slice<'a>, values: Slice<'a>, same: Functor, op: &AnyOperator) -> Result<Self> {
        values.require("the values", keys.stream(), keys.capacity())?;
        Ok(Self { keys, values, same, op: op.bind(values.dtype())? })
    }

    /// The kernel `name` of `file`, in the shape that `tune` gives for the sizes of a key and a
    /// value; its work; and its scratch.
    ///
    /// # Safety
    ///
    /// `P` must be the kernel's parameters, and its launch must have outputs of the inputs' types.
    unsafe fn prepare<P: Params>(
        &self,
        file: &str,
        name: &str,
        tune: fn(&Target, u32, u32) -> BatchShape,
    ) -> Result<(Kernel<P>, Work, Scratch)> {
        /// What a tile hands on is a total and a count of runs.
        const COUNT_BYTES: u32 = 8;
        let (stream, op) = (self.keys.stream(), &self.op.functor);
        let [key_bytes, value_bytes] =
            [self.keys, self.values].map(|of| of.dtype().container_bytes());
        let shape = tune(stream.device().target(), key_bytes, value_bytes);
        let name = Template::new(name).arg(self.same.item).arg(&self.same).arg(op.item).arg(op);
        let name = shape.append_to(name);
        // SAFETY: the functors were made for the inputs' types, and the caller vouches for the rest.
        let kernel = unsafe { kernels::load_early(stream, file, name, shape.block()) }?;
        // The half types are summed as f32, which takes no more words of state than they would.
        let Division { batching, work, most_tiles } =
            batches::divide(stream.device().info(), shape, self.keys.capacity());
        let states = lookback::states(stream, most_tiles, COUNT_BYTES + value_bytes)?;
        Ok((kernel, work, Scratch { batching, states }))
    }

    fn input(&self, scratch: &'a mut Scratch) -> KeyedInput<'a> {
        KeyedInput {
            keys: self.keys,
            values: self.values,
            same: self.same.arguments,
            op: self.op.functor.arguments,
            identity: pack(self.op.identity),
            batching: scratch.batching,
            states: scratch.states.as_slice_mut(),
        }
    }
}
