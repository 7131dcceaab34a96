//! Our side of a product: the weights, the timed graph and the check of its outputs.

use anyhow::{Result, ensure};
use warpwave::tensor::{Gemm, PreparedWeight, Tensor, TensorView, ops, quantize};
use warpwave::{AsSlice, AsSliceMut, DType, Stream, bf16};

use super::Shape;
use crate::convert::WEIGHTS;
use crate::data::{Distribution, require_equal};
use crate::harness::{POISON, bytes};
use crate::{Measurement, PeerTime, Runs, Timer};

/// So many rows and so many columns of an output are checked against an `f64` product.
const SAMPLES: usize = 12;

pub(super) struct Layer {
    stream: Stream,
    shrink: u32,
    n: usize,
    k: usize,
    copies: Vec<PreparedWeight>,
    /// Some rows of the weight, dequantized, with their numbers.
    samples: Vec<(usize, Vec<f32>)>,
}

/// Evenly spread, with the first and the last.
fn sample(len: usize) -> Vec<usize> {
    let mut indices: Vec<_> = (0..SAMPLES).map(|i| i * (len - 1) / (SAMPLES - 1)).collect();
    indices.dedup();
    indices
}

impl Layer {
    pub(super) fn new(stream: &Stream, (format, n, k): Shape, shrink: u32) -> Result<Self> {
        let values = Distribution::Normal.generate(stream, n * k, 1)?;
        let weight = quantize(&TensorView::row_major(values.as_slice(), &[n, k])?, format)?;
        let values = weight.dequantize(DType::F32)?.into_buffer().typed::<f32>()?;
        let row = |row: usize| Ok((row, values.slice(row * k..(row + 1) * k)?.to_vec()?));
        let copies = if shrink == 0 { WEIGHTS } else { 2 };
        Ok(Self {
            stream: stream.clone(),
            shrink,
            n,
            k,
            copies: (0..copies).map(|_| weight.prepare()).collect::<Result<_, _>>()?,
            samples: sample(n).into_iter().map(row).collect::<Result<_>>()?,
        })
    }

    /// The time of a product with `m` rows. A wrong output is an error.
    pub(super) fn measure(&self, m: usize, peers: Vec<PeerTime>) -> Result<Measurement> {
        let stream = &self.stream;
        let values = Distribution::Normal.generate(stream, m * self.k, 2)?;
        let values = TensorView::row_major(values.as_slice(), &[m, self.k])?;
        let x = ops::contiguous(&values, Some(DType::BF16), stream)?;
        let product = |weight| Gemm::new().run(&x.view(), weight, stream);
        let (graph, mut outputs) =
            stream.capture(|| self.copies.iter().map(product).collect::<Result<Vec<_>, _>>())?;
        outputs.iter_mut().try_for_each(|output| output.as_slice_mut().fill_bytes(POISON))?;

        let runs = if self.shrink == 0 { Runs::default() } else { Runs { warm_up: 0, timed: 1 } };
        let mut timer = Timer::new(stream, Timer::EVICTION_BYTES.unbounded_shr(self.shrink))?;
        let ours = timer.median_of(runs, || Ok(graph.launch()?))?.div_f64(outputs.len() as f64);
        let first = &outputs[0];
        outputs.iter().try_for_each(|output| require_equal(output.as_slice(), first.as_slice()))?;
        self.check(m, &x, first)?;

        let moved = [x.as_slice(), self.copies[0].bytes(), first.as_slice()];
        Ok(Measurement { len: m * self.n, bytes: moved.map(bytes).iter().sum(), ours, peers })
    }

    fn check(&self, m: usize, x: &Tensor, output: &Tensor) -> Result<()> {
        let read = |matrix: &Tensor, row: usize, len: usize| {
            matrix.as_slice().typed::<bf16>()?.slice(row * len..(row + 1) * len)?.to_vec()
        };
        for row in sample(m) {
            let (activations, results) = (read(x, row, self.k)?, read(output, row, self.n)?);
            for (column, weights) in &self.samples {
                let terms =
                    activations.iter().zip(weights).map(|(a, &w)| a.to_f64() * f64::from(w));
                let (sum, magnitude) =
                    terms.fold((0.0, 0.0), |(sum, all), term| (sum + term, all + term.abs()));
                let found = results[*column].to_f64();
                // One rounding to bf16, and the sums in f32.
                let bound = f64::abs(sum) / 256.0 + magnitude * 1e-6;
                ensure!((found - sum).abs() <= bound, "({row}, {column}) is {found}, not {sum}");
            }
        }
        Ok(())
    }
}
