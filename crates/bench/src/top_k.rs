//! The top-k workload.

use anyhow::Result;
use warpwave::prims::{Sort, TopK};
use warpwave::{Buffer, DType, MemoryKind, Stream};

use crate::algorithm::Algorithm;
use crate::data::Distribution;

const K: usize = 1024;

/// Finds the largest 1024 of normally distributed `f32` keys, with their values. The peer may keep
/// any of the keys that tie, so each value is a copy of its key.
pub(crate) struct TopPairs;

// SAFETY: all are `f32`; the inputs have one length, and the outputs another that is no greater.
unsafe impl Algorithm for TopPairs {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        (0..2).map(|_| Distribution::Normal.generate(stream, len, 1)).collect()
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let (stream, k) = (inputs[0].stream(), K.min(inputs[0].capacity()));
        (0..2).map(|_| Ok(Buffer::new(stream, DType::F32, k, MemoryKind::Device)?)).collect()
    }

    fn order_peers(&self, outputs: &mut [Buffer]) -> Result<()> {
        let [keys, values] = outputs.get_disjoint_mut([0, 1])?;
        Ok(Sort::new().descending().pairs(keys, values)?)
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let [keys, values] = outputs.get_disjoint_mut([0, 1])?;
        Ok(TopK::largest(K).pairs_into(&inputs[0], &inputs[1], keys, values)?)
    }

    fn peer(&self) -> String {
        "top_pairs_f32".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let mut keys = inputs[0].as_slice().typed::<f32>()?.to_vec()?;
        let (k, largest_first) = (K.min(keys.len()), |a: &f32, b: &f32| b.total_cmp(a));
        keys.select_nth_unstable_by(k - 1, largest_first);
        keys[..k].sort_by(largest_first);
        (0..2).map(|_| Ok(inputs[0].stream().upload(&keys[..k])?.erase())).collect()
    }
}
