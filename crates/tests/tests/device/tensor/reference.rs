//! What the conversions should give, from the scalar types, and the checks against that.

pub(super) use warpwave::tensor::*;

use crate::support::{AsSlice, Buffer, Device, Slice, Stream, bf16, f16};

pub(super) const VALUE_TYPES: [DType; 3] = [DType::BF16, DType::F16, DType::F32];

/// More than a tile of every kernel.
pub(super) const OVER_A_TILE: usize = 8192 + 1024 + 77;

/// A small float, with its scalar type's conversions.
#[derive(Clone, Copy)]
pub(super) struct Small {
    pub(super) dtype: DType,
    encode: fn(f32) -> u8,
    decode: fn(u8) -> f32,
}

macro_rules! small_floats {
    ($($Scalar:ident),*) => {[$(Small {
        dtype: $Scalar::DTYPE,
        encode: |value| $Scalar::from_f32(value).to_bits(),
        decode: |code| $Scalar::from_bits(code).to_f32(),
    }),*]};
}

pub(super) const SMALL_FLOATS: [Small; 8] =
    small_floats!(Float4, Float6, BFloat6, Float8, BFloat8, Float8Fnuz, BFloat8Fnuz, E8M0);

/// Those of `codings` that `device` converts from and to `dtype` in a test of every pair.
///
/// A GPU takes them all. Compiling is most of an emulator's time, so the profiles of `every_device`
/// take turns: each pair runs on one of them, and each coding and each type on all three.
fn share_of<T: Copy>(device: &Device, dtype: DType, codings: &[T]) -> Vec<T> {
    let profiles = ["emu:wave32", "emu:wave64", "emu:rdna"];
    let Some(profile) = profiles.iter().position(|name| device.info().id.starts_with(name)) else {
        return codings.to_vec();
    };
    let turn = profile + VALUE_TYPES.iter().position(|&other| other == dtype).unwrap();
    codings.iter().copied().skip(turn % profiles.len()).step_by(profiles.len()).collect()
}

/// The [share](share_of) of the small floats.
pub(super) fn small_floats_for(device: &Device, dtype: DType) -> Vec<Small> {
    share_of(device, dtype, &SMALL_FLOATS)
}

/// The [share](share_of) of the block formats.
pub(super) fn formats_for(device: &Device, dtype: DType) -> Vec<BlockFormat> {
    share_of(device, dtype, BlockFormat::ALL)
}

/// Values of one of the [`VALUE_TYPES`], as the bits that they have there.
#[derive(Clone)]
pub(super) struct Values {
    pub(super) dtype: DType,
    pub(super) bits: Vec<u32>,
}

impl Values {
    pub(super) fn nearest(dtype: DType, values: impl IntoIterator<Item = f32>) -> Self {
        let bits = |value: f32| match dtype {
            DType::BF16 => bf16::from_f32(value).to_bits().into(),
            DType::F16 => f16::from_f32(value).to_bits().into(),
            _ => value.to_bits(),
        };
        Self { dtype, bits: values.into_iter().map(bits).collect() }
    }

    /// Every value of a 16-bit type, in the order of their bits. For `f32` it is those of `bf16`,
    /// among which are all ties of the small floats, each with its two neighbours.
    pub(super) fn every(dtype: DType) -> Self {
        let around = |high: u32| [(high << 16).wrapping_sub(1), high << 16, (high << 16) + 1];
        let bits = match dtype {
            DType::F32 => (0..1 << 16).flat_map(around).collect(),
            _ => (0..1 << 16).collect(),
        };
        Self { dtype, bits }
    }

    /// Values of many magnitudes, and now and then one that is not finite.
    pub(super) fn random(dtype: DType, len: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let value = |_| match random.usize(..1000) {
            index @ ..4 => [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0][index],
            _ => (random.f32() - 0.5) * 2f32.powi(random.i32(-4..5)),
        };
        Self::nearest(dtype, (0..len).map(value))
    }

    fn widen(&self, bits: u32) -> f32 {
        match self.dtype {
            DType::BF16 => bf16::from_bits(bits as u16).to_f32(),
            DType::F16 => f16::from_bits(bits as u16).to_f32(),
            _ => f32::from_bits(bits),
        }
    }

    pub(super) fn to_f32(&self) -> Vec<f32> {
        self.bits.iter().map(|&bits| self.widen(bits)).collect()
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let size = self.dtype.container_bytes() as usize;
        self.bits.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect()
    }

    pub(super) fn upload(&self, stream: &Stream) -> Buffer {
        stream.upload_bytes(self.dtype, &self.to_bytes()).unwrap()
    }

    /// Asserts that `found` holds these bits, but that any NaN equals any other.
    #[track_caller]
    pub(super) fn assert_in(&self, found: Slice<'_>, context: &str) {
        assert_eq!(found.dtype(), self.dtype, "{context}");
        let bytes = found.to_bytes().unwrap();
        let bits = |item: &[u8]| item.iter().rev().fold(0, |bits, &b| bits << 8 | u32::from(b));
        let found = bytes.chunks(self.dtype.container_bytes() as usize).map(bits);
        let one_nan = |bits| if self.widen(bits).is_nan() { u32::MAX } else { bits };
        let expected: Vec<_> = self.bits.iter().copied().map(one_nan).collect();
        assert_same(&found.map(one_nan).collect::<Vec<_>>(), &expected, context);
    }
}

#[track_caller]
pub(super) fn assert_same<T: PartialEq + std::fmt::LowerHex>(
    found: &[T],
    wanted: &[T],
    context: &str,
) {
    assert_eq!(found.len(), wanted.len(), "{context}");
    if found != wanted {
        let at = found.iter().zip(wanted).position(|(a, b)| a != b).unwrap();
        panic!("{context}: item {at} is {:#x}, but should be {:#x}", found[at], wanted[at]);
    }
}

/// The index of each element of `desc`, in row-major order.
pub(super) fn indices(desc: &TensorDesc) -> Vec<usize> {
    let dims = desc.sizes().iter().zip(desc.strides());
    dims.fold(vec![desc.offset()], |outer, (&size, &stride)| {
        outer.into_iter().flat_map(|start| (0..size).map(move |at| start + at * stride)).collect()
    })
}

pub(super) fn pick<T: Copy>(items: &[T], desc: &TensorDesc) -> Vec<T> {
    indices(desc).into_iter().map(|index| items[index]).collect()
}

pub(super) fn bit_stream(dtype: DType, codes: &[u8]) -> Vec<u8> {
    let width = dtype.bits() as usize;
    let mut bytes = vec![0; (codes.len() * width).div_ceil(8) + 1];
    for (index, &code) in codes.iter().enumerate() {
        let [low, high] = (u16::from(code) << (index * width % 8)).to_le_bytes();
        bytes[index * width / 8] |= low;
        bytes[index * width / 8 + 1] |= high;
    }
    bytes.pop();
    bytes
}

impl Small {
    pub(super) fn encode(self, values: &[f32]) -> Vec<u8> {
        values.iter().copied().map(self.encode).collect()
    }

    pub(super) fn pack(self, values: &[f32]) -> Vec<u8> {
        bit_stream(self.dtype, &self.encode(values))
    }

    pub(super) fn decode(self, codes: &[u8], dtype: DType) -> Values {
        Values::nearest(dtype, codes.iter().copied().map(self.decode))
    }
}

/// A block-scaled tensor with a byte for each code, the padding included.
pub(super) struct Blocks {
    pub(super) desc: QuantizedDesc,
    pub(super) codes: Vec<u8>,
    pub(super) scales: Vec<u8>,
    pub(super) global: f32,
}

impl Blocks {
    pub(super) fn of(
        values: &[f32],
        sizes: &[usize],
        format: BlockFormat,
        rule: ScaleRule,
    ) -> Self {
        let amax = |a: f32, b: &f32| if a.is_nan() || a >= b.abs() { a } else { b.abs() };
        let global = format.global_scale(values.iter().filter(|x| x.is_finite()).fold(0.0, amax));
        let (mut codes, mut scales) = (Vec::new(), Vec::new());
        let rows = values.chunks(sizes.last().map_or(1, |&columns| columns.max(1)));
        for block in rows.flat_map(|row| row.chunks(format.block_len())) {
            let scale = format.block_scale(block.iter().fold(0.0, amax), rule, global);
            scales.push(scale);
            codes.extend(block.iter().map(|&value| format.encode(value, scale, global)));
            codes.resize(scales.len() * format.block_len(), 0);
        }
        Self { desc: QuantizedDesc::new(format, sizes).unwrap(), codes, scales, global }
    }

    pub(super) fn data(&self) -> Vec<u8> {
        bit_stream(self.desc.format().element(), &self.codes)
    }

    pub(super) fn dequantize(&self, dtype: DType) -> Values {
        let format = self.desc.format();
        let value = |index: usize| {
            format.decode(self.codes[index], self.scales[index / format.block_len()], self.global)
        };
        Values::nearest(dtype, indices(self.desc.values()).into_iter().map(value))
    }

    pub(super) fn upload(&self, stream: &Stream) -> QuantizedTensor {
        let bytes = |part: &[u8]| stream.upload(part).unwrap().erase();
        let global =
            self.desc.global_scale().map(|_| stream.upload(&[self.global]).unwrap().erase());
        let (data, scales) = (bytes(&self.data()), bytes(&self.scales));
        QuantizedTensor::from_parts(self.desc.clone(), data, scales, global).unwrap()
    }

    #[track_caller]
    pub(super) fn assert_in<S>(&self, found: &QuantizedTensor<S>, context: &str)
    where
        S: warpwave::AsSlice<warpwave::Dyn>,
    {
        let context = format!("{context} to {}", self.desc);
        assert_eq!(found.desc(), &self.desc, "{context}");
        let global = found.global_scale().map(|scale| scale.to_bytes().unwrap());
        let expected = self.desc.global_scale().map(|_| self.global.to_le_bytes().to_vec());
        assert_eq!(global, expected, "the global scale of {context}");
        let (scales, data) = (found.scales().to_bytes().unwrap(), found.data().to_bytes().unwrap());
        assert_same(&scales, &self.scales, &format!("the scales of {context}"));
        assert_same(&data, &self.data(), &format!("the data of {context}"));
    }
}

/// Quantizes the part of `values` that `desc` describes, and checks the bytes and the way back.
#[track_caller]
pub(super) fn check_quantize(
    stream: &Stream,
    values: &Values,
    desc: &TensorDesc,
    format: BlockFormat,
    rule: ScaleRule,
) {
    let (storage, context) = (values.upload(stream), format!("{desc} by {rule}"));
    let view = TensorView::new(storage.as_slice(), desc.clone()).unwrap();
    let expected = Blocks::of(&pick(&values.to_f32(), desc), desc.sizes(), format, rule);
    let found = Quantize::new(format).scale_rule(rule).run(&view).unwrap();
    expected.assert_in(&found, &context);
    let restored = found.dequantize(values.dtype).unwrap();
    expected
        .dequantize(values.dtype)
        .assert_in(restored.as_slice(), &format!("{context} from {format}"));
}

/// Packs the part of `values` that `desc` describes, then unpacks that part of the packed whole.
#[track_caller]
pub(super) fn check_pack(stream: &Stream, values: &Values, desc: &TensorDesc, small: Small) {
    let (storage, context) = (values.upload(stream), format!("{desc} as {}", small.dtype));
    let all_codes = small.encode(&values.to_f32());
    let codes = pick(&all_codes, desc);
    let view = TensorView::new(storage.as_slice(), desc.clone()).unwrap();
    let found = pack(&view, small.dtype).unwrap().to_vec().unwrap();
    assert_same(&found, &bit_stream(small.dtype, &codes), &context);

    let bytes = stream.upload(&bit_stream(small.dtype, &all_codes)).unwrap();
    let desc = TensorDesc::strided(small.dtype, desc.sizes(), desc.strides(), desc.offset());
    let found = unpack(&TensorView::new(bytes.as_slice(), desc.unwrap()).unwrap(), values.dtype);
    small.decode(&codes, values.dtype).assert_in(found.unwrap().as_slice(), &context);
}

/// All of `values` as one row.
pub(super) fn flat(values: &Values) -> TensorDesc {
    TensorDesc::row_major(values.dtype, &[values.bits.len()]).unwrap()
}
