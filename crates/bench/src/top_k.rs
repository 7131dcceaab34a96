//! The top-k workload.

use anyhow::Result;
use warpwave::prims::{Sort, TopK};
use warpwave::{Buffer, MemoryKind, Stream};

use crate::algorithm::{Algorithm, download_bits, sorting_order, upload_bits};
use crate::data::Distribution;

/// Finds the largest keys, with their values. The peer may keep any of the keys that tie, so each
/// value is a copy of its key.
pub(crate) struct TopPairs {
    pub(crate) keys: Distribution,
    /// The number of results, if that is no more than a quarter of the keys.
    pub(crate) k: usize,
    /// Whether the peer must sort its keys too. Ours always does.
    pub(crate) peer_sorts: bool,
}

impl TopPairs {
    fn k(&self, inputs: &[Buffer]) -> usize {
        self.k.min(inputs[0].capacity().div_ceil(4))
    }
}

// SAFETY: the entry is named after the type of all four. The inputs have one length, and the
// outputs another that is no greater.
unsafe impl Algorithm for TopPairs {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        (0..2).map(|_| self.keys.generate(stream, len, 1)).collect()
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let (stream, k) = (inputs[0].stream(), self.k(inputs));
        (0..2).map(|_| Ok(Buffer::new(stream, self.keys.dtype(), k, MemoryKind::Device)?)).collect()
    }

    fn order_peers(&self, outputs: &mut [Buffer]) -> Result<()> {
        Ok(outputs
            .iter_mut()
            .try_for_each(|column| Sort::new().descending().run_in_place(column))?)
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let [keys, values] = outputs.get_disjoint_mut([0, 1])?;
        Ok(TopK::largest(self.k(inputs)).run_pairs_into(&inputs[0], &inputs[1], keys, values)?)
    }

    fn peer(&self) -> String {
        format!("{}top_pairs_{}", if self.peer_sorts { "sorted_" } else { "" }, self.keys.dtype())
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let (keys, order) = (download_bits(&inputs[0])?, sorting_order(&inputs[0])?);
        let top = order.iter().rev().take(self.k(inputs)).map(|&row| keys[row]);
        inputs.iter().map(|input| upload_bits(input, top.clone())).collect()
    }
}
