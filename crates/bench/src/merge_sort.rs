//! The workloads of the merge sort: a comparator, and segments.

use anyhow::Result;
use warpwave::prims::func::Comparator;
use warpwave::prims::{Segments, Sort};
use warpwave::{Buffer, DType, Stream};

use crate::algorithm::{Algorithm, SortKeys, SortPairs, download, upload};
use crate::data::{Distribution, Pattern};
use crate::segmented::Lengths;

const UNIFORM_KEYS: SortKeys = SortKeys(Distribution::uniform(DType::U32));

/// Sorts `u32` keys with a comparator.
pub struct SortByComparator(pub Pattern);

// SAFETY: the entry writes as many `u32` as it reads.
unsafe impl Algorithm for SortByComparator {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        SortKeys(Distribution::patterned(DType::U32, self.0)).inputs(stream, len)
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        // SAFETY: it reads only its operands.
        let less = unsafe { Comparator::<u32>::new("a < b") };
        Ok(Sort::new().by(&less).run_into(&inputs[0], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        "merge_sort_u32".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        UNIFORM_KEYS.reference(inputs)
    }
}

/// Sorts uniform `u32` pairs within segments that offsets give.
pub struct SortSegments(pub Lengths);

// SAFETY: all are `u32`, the pairs have one length, and the offsets rise to it.
unsafe impl Algorithm for SortSegments {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let mut inputs = SortPairs(UNIFORM_KEYS.0).inputs(stream, len)?;
        inputs.push(self.0.offsets(stream, len)?);
        Ok(inputs)
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        SortPairs(UNIFORM_KEYS.0).outputs(&inputs[..2])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let [keys, values] = outputs.get_disjoint_mut([0, 1])?;
        let sort = Sort::new().segments(Segments::offsets(&inputs[2]));
        Ok(sort.run_pairs_into(&inputs[0], &inputs[1], keys, values)?)
    }

    /// CUB's radix sort is its faster one for long segments.
    fn peer(&self) -> String {
        let is_long = matches!(self.0, Lengths::Every(100_000..));
        if is_long { "segmented_radix_sort_u32" } else { "segmented_sort_u32" }.to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let (keys, values) = (download::<u32>(&inputs[0])?, download::<u32>(&inputs[1])?);
        let mut pairs: Vec<_> = keys.into_iter().zip(values).collect();
        for ends in download::<u32>(&inputs[2])?.windows(2) {
            pairs[ends[0] as usize..ends[1] as usize].sort_by_key(|&(key, _)| key);
        }
        let (keys, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        Ok(vec![upload(&inputs[0], &keys)?, upload(&inputs[0], &values)?])
    }
}
