//! The segmented calls that are timed.

use anyhow::Result;
use warpwave::prims::{Reduce, Segments, op};
use warpwave::{Buffer, DType, Stream};

use crate::algorithm::{Algorithm, download, upload};
use crate::data::Distribution;

/// The lengths of segments.
#[derive(Clone, Copy)]
pub enum Lengths {
    /// All but the last have this one.
    Every(usize),
    /// A Pareto distribution of shape 1.1, from 4 to a million.
    Pareto,
}

impl Lengths {
    /// The `u32` offsets of segments that cover `len` items.
    pub fn offsets(self, stream: &Stream, len: usize) -> Result<Buffer> {
        let Self::Every(step) = self else { return pareto_offsets(stream, len) };
        let offsets = (0..len).step_by(step).chain([len]).map(u32::try_from);
        Ok(stream.upload(&offsets.collect::<Result<Vec<_>, _>>()?)?.erase())
    }
}

fn pareto_offsets(stream: &Stream, len: usize) -> Result<Buffer> {
    const LEAST: u32 = 4;
    let len = u32::try_from(len)?;
    let draws =
        Distribution::uniform(DType::U32).generate(stream, (len / LEAST + 1) as usize, 9)?;
    let (mut offsets, mut end) = (vec![0], 0u32);
    for draw in download::<u32>(&draws)? {
        let fraction = (f64::from(draw) + 0.5) / 2f64.powi(32);
        #[expect(clippy::cast_possible_truncation, reason = "it is at most a million")]
        let size = (f64::from(LEAST) / fraction.powf(1.0 / 1.1)).min(1e6) as u32;
        end = end.saturating_add(size).min(len);
        offsets.push(end);
        if end == len {
            break;
        }
    }
    Ok(stream.upload(&offsets)?.erase())
}

/// Sums uniform `u32` over segments that offsets give.
pub struct SumSegments(pub Lengths);

// SAFETY: all are `u32`, the offsets rise to the items' length, and each segment has a sum.
unsafe impl Algorithm for SumSegments {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let items = Distribution::uniform(DType::U32).generate(stream, len, 1)?;
        Ok(vec![items, self.0.offsets(stream, len)?])
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        Ok(vec![Buffer::like(inputs[1].slice(1..)?, DType::U32)?])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let sum = Reduce::new(op::Sum).segments(Segments::offsets(&inputs[1]));
        Ok(sum.run_into(&inputs[0], &mut outputs[0])?)
    }

    fn peer(&self) -> String {
        "sum_segments_u32".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let (items, offsets) = (download::<u32>(&inputs[0])?, download::<u32>(&inputs[1])?);
        let sum = |pair: &[u32]| {
            let segment = &items[pair[0] as usize..pair[1] as usize];
            segment.iter().copied().fold(0, u32::wrapping_add)
        };
        Ok(vec![upload(&inputs[0], &offsets.windows(2).map(sum).collect::<Vec<_>>())?])
    }
}
