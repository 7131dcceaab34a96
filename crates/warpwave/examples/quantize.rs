//! Quantizes the matrices of a safetensors file, a tensor at a time, and reports sizes and errors.
//!
//! `cargo run --release --example quantize -- IN.safetensors OUT.safetensors --format mxfp4`

use std::ops::AddAssign;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use warpwave::tensor::io::{HostTensor, Layout, Reader, Writer};
use warpwave::tensor::{BlockFormat, Quantize, QuantizedDesc, ScaleRule, TensorDesc, TensorView};
use warpwave::{DType, Stream, bf16, f16};

/// Quantizes the f32, f16 and bf16 tensors of rank 2 and 3, and carries the others over.
///
/// It also spares scales, tensors that would not shrink, and those with a NaN or an infinity.
#[derive(Parser)]
struct Options {
    /// The safetensors file to read.
    input: PathBuf,
    /// The file to write. It is replaced only once all went well.
    output: PathBuf,
    /// mxfp4, mxfp6_e2m3, mxfp6_e3m2, mxfp8_e4m3, mxfp8_e5m2 or nvfp4.
    #[arg(long, default_value_t = BlockFormat::Mxfp4)]
    format: BlockFormat,
    /// How MX scales are chosen: floor, rceil, ceil or even.
    #[arg(long, default_value_t)]
    scale_rule: ScaleRule,
    /// native, gpt-oss, gpt-oss-original, modelopt or compressed-tensors.
    #[arg(long, default_value_t)]
    layout: Layout,
    /// Carry over the tensors whose names contain this. It can be given several times.
    #[arg(long, value_name = "TEXT")]
    keep: Vec<String>,
    /// The device, such as `cuda:1` or `emu`.
    #[arg(long, default_value = "auto")]
    device: String,
}

impl Options {
    fn wants(&self, name: &str, desc: &TensorDesc) -> bool {
        let [.., _, columns] = *desc.sizes() else { return false };
        // Only the native layout can pad a row to whole blocks.
        let fits = self.layout == Layout::Native || columns.is_multiple_of(self.format.block_len());
        let shrinks = QuantizedDesc::new(self.format, desc.sizes())
            .is_ok_and(|after| after.allocated_bytes() < desc.allocated_bytes());
        // FP8 and INT4 checkpoints keep float matrices such as `weight_scale_inv` and `scales`.
        let is_scale = name.rsplit('.').next().is_some_and(|last| last.contains("scale"));
        fits && shrinks
            && !is_scale
            && desc.rank() <= 3
            && matches!(desc.dtype(), DType::F32 | DType::F16 | DType::BF16)
            && !self.keep.iter().any(|text| name.contains(text))
    }
}

/// What quantizing did to one tensor, or to several.
#[derive(Clone, Copy, Default)]
struct Effect {
    bytes_before: u64,
    bytes_after: u64,
    squared_values: f64,
    squared_errors: f64,
    greatest_error: f64,
}

impl AddAssign for Effect {
    fn add_assign(&mut self, other: Self) {
        self.bytes_before += other.bytes_before;
        self.bytes_after += other.bytes_after;
        self.squared_values += other.squared_values;
        self.squared_errors += other.squared_errors;
        self.greatest_error = self.greatest_error.max(other.greatest_error);
    }
}

impl Effect {
    fn print(self, name: &str, name_width: usize) {
        let sizes = [self.bytes_before, self.bytes_after].map(|n| DecimalBytes(n).to_string());
        let relative = (self.squared_errors / self.squared_values.max(f64::MIN_POSITIVE)).sqrt();
        let errors = [format!("{:.2}%", 100.0 * relative), format!("{:.3e}", self.greatest_error)];
        print_row(name, name_width, [&sizes[0], &sizes[1], &errors[0], &errors[1]]);
    }
}

fn print_row(name: &str, name_width: usize, [before, after, rms, greatest]: [&str; 4]) {
    println!("{name:<name_width$} {before:>10} {after:>10} {rms:>10} {greatest:>10}");
}

fn main() -> Result<()> {
    let options = Options::parse();
    let reader = Reader::open(&options.input)?;
    let mut writer = Writer::create(&options.output)?;
    writer.add_metadata(reader.metadata())?;
    let stream = warpwave::open(&options.device)?.stream()?;
    let quantize = Quantize::new(options.format).scale_rule(options.scale_rule);

    let width = reader.tensors().map(|(name, _)| name.len()).fold("quantized".len(), usize::max);
    println!("Quantizing to {} on {}", options.format, stream.device());
    print_row("tensor", width, ["before", "after", "RMS error", "max error"]);
    let bytes_before = reader.tensors().map(|(_, desc)| desc.allocated_bytes() as u64).sum();
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {eta:>4} {wide_msg}")?;
    let progress = ProgressBar::new(bytes_before).with_style(style);

    let (mut total, mut carried) = (Effect::default(), 0);
    for (name, stored) in reader.tensors() {
        progress.set_message(name.to_owned());
        let original = reader.read(name)?;
        let converted = match &original {
            HostTensor::Plain { desc, data, .. } if options.wants(name, desc) => {
                convert(&stream, quantize, desc.clone(), data)
                    .with_context(|| format!("cannot quantize {name}; --keep carries it over"))?
            }
            _ => None,
        };
        if let Some((tensor, effect)) = converted {
            writer.write_as(name, &tensor, options.layout)?;
            progress.suspend(|| effect.print(name, width));
            total += effect;
        } else {
            writer.write_as(name, &original, reader.layout(name)?)?;
            carried += 1;
        }
        progress.inc(stored.allocated_bytes() as u64);
    }
    writer.finish()?;
    progress.finish_and_clear();

    total.print("quantized", width);
    let carried_bytes = bytes_before - total.bytes_before;
    println!(
        "{carried} of {} tensors ({}) were carried over. In all, {} became {} in {}.",
        reader.tensors().len(),
        DecimalBytes(carried_bytes),
        DecimalBytes(bytes_before),
        DecimalBytes(carried_bytes + total.bytes_after),
        options.output.display()
    );
    Ok(())
}

/// Gives nothing unless all values come back finite: one infinity turns its whole block into NaN.
fn convert(
    stream: &Stream,
    quantize: Quantize,
    desc: TensorDesc,
    data: &[u8],
) -> Result<Option<(HostTensor, Effect)>> {
    let dtype = desc.dtype();
    let values = stream.upload_bytes(dtype, data)?;
    let quantized = quantize.run(&TensorView::new(&values, desc)?)?;
    let restored = quantized.dequantize(DType::F32)?.to_vec::<f32>()?;

    let mut effect = Effect {
        bytes_before: data.len() as u64,
        bytes_after: quantized.desc().allocated_bytes() as u64,
        ..Effect::default()
    };
    for (bytes, restored) in data.chunks_exact(dtype.container_bytes() as usize).zip(restored) {
        let value: f64 = match dtype {
            DType::F16 => f16::from_le_bytes(bytes.try_into()?).into(),
            DType::BF16 => bf16::from_le_bytes(bytes.try_into()?).into(),
            _ => f32::from_le_bytes(bytes.try_into()?).into(),
        };
        let error = (f64::from(restored) - value).abs();
        effect.squared_values += value * value;
        effect.squared_errors += error * error;
        effect.greatest_error = effect.greatest_error.max(error);
    }
    effect.squared_errors.is_finite().then(|| Ok((quantized.download()?, effect))).transpose()
}
