//! The call by key that is timed.

use anyhow::Result;
use warpwave::prims::func::Map;
use warpwave::prims::{self, Runs, op};
use warpwave::{Buffer, DType, Slice, Stream};

use crate::algorithm::{Algorithm, download, upload};
use crate::data::Distribution;

const RUN_LEN: u32 = 8;

/// Sums `f32` by `u32` keys in runs of 8.
pub struct SumByKey;

// SAFETY: there is a value for each key, room for as many runs, and a `u64` for their count.
unsafe impl Algorithm for SumByKey {
    fn inputs(&self, stream: &Stream, len: usize) -> Result<Vec<Buffer>> {
        let mut keys = stream.alloc::<u32>(len)?;
        prims::sequence(&mut keys, 0, 1)?;
        // SAFETY: it reads only its operands, and the divisor is not 0.
        let run_of = unsafe { Map::new("x / run_len") }.arg("run_len", RUN_LEN);
        prims::transform_in_place(&mut keys, &run_of)?;
        Ok(vec![keys.erase(), Distribution::Summands.generate(stream, len, 1)?])
    }

    fn outputs(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let like_keys = |dtype| Buffer::like(&inputs[0], dtype);
        let runs = inputs[0].stream().alloc::<u64>(1)?;
        Ok(vec![like_keys(DType::U32)?, like_keys(DType::F32)?, runs.erase()])
    }

    fn result<'a>(&self, outputs: &'a [Buffer]) -> Result<Vec<Slice<'a>>> {
        let runs = usize::try_from(download::<u64>(&outputs[2])?[0])?;
        Ok(vec![outputs[2].as_slice(), outputs[0].slice(..runs)?, outputs[1].slice(..runs)?])
    }

    fn run(&self, inputs: &[Buffer], outputs: &mut [Buffer]) -> Result<()> {
        let [keys, sums, runs] = outputs.get_disjoint_mut([0, 1, 2])?;
        let runs = runs.as_slice_mut().typed::<u64>()?;
        Ok(Runs::new().reduce_into(&inputs[0], &inputs[1], op::Sum, keys, sums, runs)?)
    }

    fn peer(&self) -> String {
        "sum_by_key_u32_f32".to_owned()
    }

    fn reference(&self, inputs: &[Buffer]) -> Result<Vec<Buffer>> {
        let pairs: Vec<(u32, f32)> =
            download(&inputs[0])?.into_iter().zip(download(&inputs[1])?).collect();
        let sum_of = |run: &[(u32, f32)]| (run[0].0, run.iter().map(|pair| pair.1).sum::<f32>());
        let (keys, sums): (Vec<_>, Vec<_>) = pairs.chunk_by(|a, b| a.0 == b.0).map(sum_of).unzip();
        let runs = upload(&inputs[0], &[keys.len() as u64])?;
        Ok(vec![upload(&inputs[0], &keys)?, upload(&inputs[0], &sums)?, runs])
    }
}
