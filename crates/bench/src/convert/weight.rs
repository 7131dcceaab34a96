//! One weight of a conversion: its operands on the device, and what they should hold.
//!
//! A weight repeats a short run of normal values. So the scalar types can give the right output in
//! no time, and yet all of it is checked.

use anyhow::{Context, Result, bail};
use warpwave::tensor::{self, *};
use warpwave::{Buffer, MemoryKind, Slice, Stream, bf16, f16};

use super::{Coding, Conversion, Direction};
use crate::data::{Distribution, require_equal};

/// Whole blocks, with an odd factor, so that a misplaced tile holds other values.
const PERIOD: usize = 251 * 32;

pub(super) struct Weight {
    conversion: &'static Conversion,
    sizes: [usize; 2],
    values: Part,
    /// The codes, and for a block format the scales and any global scale.
    coded: Vec<Part>,
}

/// A buffer that should repeat `period`.
struct Part {
    items: Buffer,
    period: Buffer,
}

impl Part {
    /// An input starts out right, and an output poisoned.
    fn new(
        stream: &Stream,
        dtype: DType,
        period: &[u8],
        len: usize,
        is_input: bool,
    ) -> Result<Self> {
        let period = stream.upload_bytes(dtype, period)?;
        let mut items = Buffer::new(stream, dtype, len, MemoryKind::Device)?;
        items.as_slice_mut().fill_bytes(crate::harness::POISON)?;
        if is_input {
            let mut filled = period.capacity();
            items.slice_mut(..filled)?.copy_from(&period)?;
            while filled < len {
                let more = filled.min(len - filled);
                let (done, rest) = items.as_slice_mut().split_at(filled)?;
                rest.slice(..more)?.copy_from(done.slice(..more)?)?;
                filled += more;
            }
        }
        Ok(Self { items, period })
    }

    fn check(&self) -> Result<()> {
        let (len, period) = (self.items.capacity(), self.period.capacity());
        require_equal(self.items.slice(..period)?, self.period.as_slice())?;
        require_equal(self.items.slice(period..)?, self.items.slice(..len - period)?)
    }
}

impl Weight {
    pub(super) fn new(
        conversion: &'static Conversion,
        stream: &Stream,
        sizes: [usize; 2],
        seed: u64,
    ) -> Result<Self> {
        let Conversion { direction, coding, dtype, .. } = *conversion;
        let (len, encodes) = (sizes[0] * sizes[1], direction == Direction::Encode);
        let normal =
            Distribution::Normal.generate(stream, PERIOD, seed)?.typed::<f32>()?.to_vec()?;
        // `E8M0` has no negative values, and a NaN has no fixed bits to compare.
        let unsigned =
            |value: f32| if coding == Coding::Plain(DType::E8M0) { value.abs() } else { value };
        let values: Vec<_> =
            normal.into_iter().map(|value| round(dtype, unsigned(value)).0).collect();
        let (periods, restored) = match coding {
            Coding::Plain(small) => cast(small, &values)?,
            Coding::Blocks(format) => quantize_blocks(format, &values),
        };

        let values = if encodes { values } else { restored };
        let bytes: Vec<_> = values.into_iter().flat_map(|value| round(dtype, value).1).collect();
        let part = |(dtype, period): (DType, Vec<u8>)| {
            let len = if dtype == DType::F32 { 1 } else { len * period.len() / PERIOD };
            Part::new(stream, dtype, &period, len, !encodes)
        };
        Ok(Self {
            conversion,
            sizes,
            values: Part::new(stream, dtype, &bytes, len, encodes)?,
            coded: periods.into_iter().map(part).collect::<Result<_>>()?,
        })
    }

    pub(super) fn convert(&mut self) -> warpwave::Result<()> {
        let (values, sizes) = (&mut self.values.items, &self.sizes);
        let (codes, rest) = self.coded.split_at_mut(1);
        let codes = codes[0].items.as_slice_mut();
        let encodes = self.conversion.direction == Direction::Encode;
        match self.conversion.coding {
            Coding::Plain(small) if encodes => {
                tensor::pack_into(&TensorView::row_major(values.as_slice(), sizes)?, small, codes)
            }
            Coding::Plain(small) => {
                let desc = TensorDesc::row_major(small, sizes)?;
                tensor::unpack_into(&TensorView::new(Slice::from(codes), desc)?, values)
            }
            Coding::Blocks(format) => {
                let (scales, global) = rest.split_at_mut(1);
                let scales = scales[0].items.as_slice_mut();
                let global = global.first_mut().map(|part| part.items.as_slice_mut());
                let desc = QuantizedDesc::new(format, sizes)?;
                let mut quantized = QuantizedTensor::from_parts(desc, codes, scales, global)?;
                if !encodes {
                    return quantized.dequantize_into(values);
                }
                let values = TensorView::row_major(values.as_slice(), sizes)?;
                Quantize::new(format).run_into(&values, &mut quantized)
            }
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.parts().try_for_each(Part::check).context("warpwave's output is wrong")
    }

    /// The bytes of input and output.
    pub(super) fn bytes(&self) -> usize {
        self.parts().map(|part| crate::harness::bytes(part.items.as_slice())).sum()
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.coded.iter().chain([&self.values])
    }
}

/// The nearest value of `dtype`, and its bytes.
fn round(dtype: DType, value: f32) -> (f32, Vec<u8>) {
    match dtype {
        DType::BF16 => (bf16::from_f32(value).into(), bf16::from_f32(value).to_le_bytes().into()),
        DType::F16 => (f16::from_f32(value).into(), f16::from_f32(value).to_le_bytes().into()),
        _ => (value, value.to_le_bytes().into()),
    }
}

/// The type and bytes of each coded part, and the values that those stand for.
type Coded = (Vec<(DType, Vec<u8>)>, Vec<f32>);

fn cast(small: DType, values: &[f32]) -> Result<Coded> {
    macro_rules! cast_to_one_of {
        ($($Scalar:ident),*) => {
            match small {
                $(DType::$Scalar => {
                    let scalars = values.iter().map(|&value| $Scalar::from_f32(value));
                    scalars.map(|scalar| (scalar.to_bits(), scalar.to_f32())).unzip()
                })*
                _ => bail!("{small} has no scalar type"),
            }
        };
    }
    let (codes, restored): (Vec<_>, _) =
        cast_to_one_of!(Float4, Float6, BFloat6, Float8, BFloat8, Float8Fnuz, BFloat8Fnuz, E8M0);
    Ok((vec![(DType::U8, bit_stream(small, &codes))], restored))
}

fn quantize_blocks(format: BlockFormat, values: &[f32]) -> Coded {
    let amax = |values: &[f32]| values.iter().map(|value| value.abs()).fold(0.0, f32::max);
    let global = format.global_scale(amax(values));
    let (mut codes, mut scales, mut restored) = (Vec::new(), Vec::new(), Vec::new());
    for block in values.chunks(format.block_len()) {
        let scale = format.block_scale(amax(block), ScaleRule::Floor, global);
        scales.push(scale);
        for code in block.iter().map(|&value| format.encode(value, scale, global)) {
            codes.push(code);
            restored.push(format.decode(code, scale, global));
        }
    }
    let mut parts = vec![(DType::U8, bit_stream(format.element(), &codes)), (DType::U8, scales)];
    parts.extend(format.has_global_scale().then(|| (DType::F32, global.to_le_bytes().into())));
    (parts, restored)
}

/// Eight codes fill as many bytes as each has bits.
fn bit_stream(element: DType, codes: &[u8]) -> Vec<u8> {
    let bits = element.bits() as usize;
    let join = |eight: &[u8]| eight.iter().rfold(0, |word, &code| word << bits | u64::from(code));
    codes.chunks(8).flat_map(|eight| join(eight).to_le_bytes().into_iter().take(bits)).collect()
}
