//! A mixture-of-experts layer as one graph: it routes each token to its best experts, multiplies it
//! by their MXFP4 weights, and mixes the results. Each replay has new tokens and a new routing, and
//! is checked against the host.

use anyhow::ensure;
use warpwave::prims::func::{BinaryMap, Map};
use warpwave::prims::{self, Segments, Sort, TopK, op};
use warpwave::tensor::{self, BlockFormat, Gemm, PreparedWeight, Tensor, TensorView, ops};
use warpwave::{Buffer, DType, Result, bf16};

const TOKENS: usize = 48;
const WIDTH: usize = 64;
const EXPERTS: usize = 8;
/// The experts that each token visits. A token has a *slot* for each.
const CHOSEN: usize = 2;
const SLOTS: usize = TOKENS * CHOSEN;

fn main() -> anyhow::Result<()> {
    let device = warpwave::open("auto")?;
    let stream = device.stream()?;
    let weights = small_integers(EXPERTS * WIDTH * WIDTH);
    let uploaded = stream.upload(&weights)?;
    let matrices = TensorView::row_major(&uploaded, &[EXPERTS, WIDTH, WIDTH])?;
    let experts = tensor::quantize(&matrices, BlockFormat::Mxfp4)?.prepare()?;

    let (mut tokens, mut scores) = (stream.alloc(TOKENS * WIDTH)?, stream.alloc(TOKENS * EXPERTS)?);
    let (graph, (output, loads)) = stream.capture(|| layer(&tokens, &scores, &experts))?;

    for _ in 0..3 {
        let new_tokens = small_integers(TOKENS * WIDTH);
        let new_scores: Vec<f32> = (0..TOKENS * EXPERTS).map(|_| fastrand::f32()).collect();
        tokens.upload(&new_tokens)?;
        scores.upload(&new_scores)?;
        graph.launch()?;
        println!("tokens for each expert: {:?}", loads.slice(..EXPERTS)?.to_vec()?);
        let expected = on_host(&new_tokens, &new_scores, &weights);
        ensure!(output.to_vec::<f32>()? == expected, "the layer's output is wrong");
    }
    println!("All replays on {device} match the host's.");
    Ok(())
}

/// The layer's output, and the number of tokens that each expert got. Nothing in here waits.
fn layer(
    tokens: &Buffer<bf16>,
    scores: &Buffer<f32>,
    experts: &PreparedWeight,
) -> Result<(Tensor, Buffer<u64>)> {
    let stream = tokens.stream();

    // Route: line the slots up by expert. The last, empty bin gives the offsets their end.
    let (gates, choices) = TopK::largest(CHOSEN).segments(Segments::Rows(EXPERTS)).run(scores)?;
    let slots = Sort::new().argsort(&choices)?;
    let loads = prims::bincount(&choices, EXPERTS + 1)?;
    let offsets = prims::exclusive_scan(&loads, op::Sum)?;

    // Dispatch: each expert multiplies its own stretch of rows.
    // SAFETY: it is unsigned arithmetic, and the divisor is not 0.
    let token_of = unsafe { Map::<u64, u64>::new("x / chosen") }.arg("chosen", CHOSEN as u64);
    let routed = prims::gather_rows(tokens, WIDTH, prims::transform(&slots, &token_of)?)?;
    let routed = TensorView::row_major(&routed, &[SLOTS, WIDTH])?;
    let gemm = Gemm::new().experts(&offsets).returning(DType::F32);
    let products = gemm.run(&routed, experts, stream)?.into_buffer().typed::<f32>()?;

    // Combine: put each row back in its slot, weigh it by its gate, and add up a token's slots.
    let mut by_slot = stream.alloc(SLOTS * WIDTH)?;
    prims::scatter_rows(&products, WIDTH, &slots, &mut by_slot)?;
    let gates = TensorView::row_major(&gates, &[SLOTS, 1])?.broadcast(&[SLOTS, WIDTH])?;
    let gates = ops::contiguous(&gates, None, stream)?.into_buffer().typed()?;
    let weighed = prims::transform_binary(&by_slot, &gates, &BinaryMap::product())?;
    let weighed = TensorView::row_major(&weighed, &[TOKENS, CHOSEN, WIDTH])?;
    Ok((ops::sum(&weighed, &[1], false, None, stream)?, loads))
}

/// MXFP4 holds these exactly, and `f32` the sums of their products, so no tolerance is needed.
fn small_integers(len: usize) -> Vec<bf16> {
    (0..len).map(|_| bf16::from(fastrand::i8(-4..=4))).collect()
}

fn on_host(tokens: &[bf16], scores: &[f32], weights: &[bf16]) -> Vec<f32> {
    let mut output = Vec::new();
    for (token, scores) in tokens.chunks(WIDTH).zip(scores.chunks(EXPERTS)) {
        let mut ranked: Vec<usize> = (0..EXPERTS).collect();
        ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        output.extend((0..WIDTH).map(|column| {
            let weighed = |&expert: &usize| {
                let row = &weights[(expert * WIDTH + column) * WIDTH..][..WIDTH];
                let terms = token.iter().zip(row).map(|(x, w)| x.to_f32() * w.to_f32());
                terms.sum::<f32>() * scores[expert]
            };
            ranked[..CHOSEN].iter().map(weighed).sum::<f32>()
        }));
    }
    output
}
