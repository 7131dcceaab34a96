//! Host data of any type, and the plain meaning of its items.

use std::cmp::Ordering;

use proptest::prelude::*;
use warpwave::{AsSlice, Buffer, DType, Dyn, Kind, Stream, bf16, f16};

pub(crate) const NUMBERS: [DType; 12] = {
    use DType::*;
    [U8, U16, U32, U64, I8, I16, I32, I64, F16, BF16, F32, F64]
};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pattern {
    /// Random bits. Floats also get many zeros, infinities and NaNs, of both signs.
    Wild,
    /// Whole numbers from -2 to 2: many ties, and float sums that are exact.
    Small,
    /// Like `Wild`, without NaNs.
    Numbers,
    Equal,
    Rising,
    Falling,
}

impl Pattern {
    pub(crate) const ALL: [Self; 6] =
        [Self::Wild, Self::Small, Self::Numbers, Self::Equal, Self::Rising, Self::Falling];

    pub(crate) fn any() -> impl Strategy<Value = Self> {
        proptest::sample::select(&Self::ALL[..])
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Data {
    pub(crate) dtype: DType,
    pub(crate) items: Vec<Dyn>,
}

impl Data {
    pub(crate) fn new(dtype: DType, len: usize, pattern: Pattern, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed ^ len as u64);
        let special = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
        let mut wild = || match random.usize(..32) {
            index @ ..6 if dtype.kind() == Kind::Float => from_f64(dtype, special[index]),
            6 => Dyn::from_bits(dtype, u64::MAX),
            7 => Dyn::from_bits(dtype, 1 << (dtype.bits() - 1)),
            _ => Dyn::from_bits(dtype, random.u64(..)),
        };
        let one = wild();
        let item = |index: usize| match pattern {
            Pattern::Wild => wild(),
            Pattern::Small => from_f64(dtype, (wild().bits() % 1009 % 5) as f64 - 2.0),
            Pattern::Numbers => std::iter::repeat_with(&mut wild).find(|&x| !is_nan(x)).unwrap(),
            Pattern::Equal => one,
            Pattern::Rising => from_f64(dtype, index as f64),
            Pattern::Falling => from_f64(dtype, (len - index) as f64),
        };
        Self { dtype, items: (0..len).map(item).collect() }
    }

    pub(crate) fn of(dtype: DType, items: impl IntoIterator<Item = Dyn>) -> Self {
        Self { dtype, items: items.into_iter().collect() }
    }

    pub(crate) fn indices(dtype: DType, indices: &[usize]) -> Self {
        Self::of(dtype, indices.iter().map(|&index| Dyn::from_bits(dtype, index as u64)))
    }

    pub(crate) fn read(slice: impl AsSlice<Dyn>) -> Self {
        let (dtype, bytes) = (slice.as_slice().dtype(), slice.as_slice().to_bytes().unwrap());
        let items = bytes.chunks(dtype.container_bytes() as usize);
        Self::of(dtype, items.map(|item| Dyn::from_bytes(dtype, item).unwrap()))
    }

    pub(crate) fn upload(&self, stream: &Stream) -> Buffer {
        let size = self.dtype.container_bytes() as usize;
        let mut bytes = Vec::with_capacity(self.len() * size);
        for item in &self.items {
            bytes.extend_from_slice(item.bytes());
        }
        stream.upload_bytes(self.dtype, &bytes).unwrap()
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    pub(crate) fn gather(&self, indices: &[usize]) -> Self {
        Self::of(self.dtype, indices.iter().map(|&index| self.items[index]))
    }

    pub(crate) fn then(&self, other: &Self) -> Self {
        Self::of(self.dtype, self.items.iter().chain(&other.items).copied())
    }

    /// The indices of a stable sort.
    pub(crate) fn order(&self, descending: bool) -> Vec<usize> {
        let numbers: Vec<_> = self.items.iter().map(|&item| number(item)).collect();
        let mut indices: Vec<_> = (0..self.len()).collect();
        indices.sort_by(|&a, &b| {
            let (a, b) = if descending { (b, a) } else { (a, b) };
            numbers[a].nan_last_cmp(numbers[b])
        });
        indices
    }

    pub(crate) fn sorted(&self, descending: bool) -> Self {
        self.gather(&self.order(descending))
    }

    /// Asserts that `found` holds exactly these bits.
    #[track_caller]
    pub(crate) fn assert_in(&self, found: impl AsSlice<Dyn>, context: &str) {
        self.assert_by(found, context, |a, b| a == b);
    }

    /// Like `assert_in`, for computed values: any NaN equals any other.
    #[track_caller]
    pub(crate) fn assert_computed_in(&self, found: impl AsSlice<Dyn>, context: &str) {
        self.assert_by(found, context, |a, b| number(a).nan_last_cmp(number(b)).is_eq());
    }

    #[track_caller]
    fn assert_by(&self, found: impl AsSlice<Dyn>, context: &str, same: fn(Dyn, Dyn) -> bool) {
        let found = Self::read(found);
        assert_eq!((found.dtype, found.len()), (self.dtype, self.len()), "{context}");
        if let Some(at) = (0..self.len()).find(|&at| !same(found.items[at], self.items[at])) {
            let (len, found, wanted) = (self.len(), found.items[at], self.items[at]);
            panic!("{context}: item {at} of {len} is {found:x?}, but should be {wanted:x?}");
        }
    }
}

/// An item's exact value.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub(crate) fn is_nan(self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    /// PyTorch's order.
    pub(crate) fn nan_last_cmp(self, other: Self) -> Ordering {
        self.partial_cmp(&other).unwrap_or_else(|| self.is_nan().cmp(&other.is_nan()))
    }
}

pub(crate) fn number(item: Dyn) -> Number {
    let (bits, unused) = (item.bits(), 64 - item.dtype().bits());
    match item.dtype() {
        DType::F16 => Number::Float(f16::from_bits(bits as u16).into()),
        DType::BF16 => Number::Float(bf16::from_bits(bits as u16).into()),
        DType::F32 => Number::Float(f32::from_bits(bits as u32).into()),
        DType::F64 => Number::Float(f64::from_bits(bits)),
        dtype if dtype.kind() == Kind::Signed => {
            Number::Integer(((bits << unused) as i64 >> unused).into())
        }
        _ => Number::Integer(bits.into()),
    }
}

pub(crate) fn is_nan(item: Dyn) -> bool {
    number(item).is_nan()
}

/// The nearest float, or the integer wrapped into range.
pub(crate) fn from_f64(dtype: DType, value: f64) -> Dyn {
    match dtype {
        DType::F16 => f16::from_f64(value).into(),
        DType::BF16 => bf16::from_f64(value).into(),
        DType::F32 => (value as f32).into(),
        DType::F64 => value.into(),
        _ => Dyn::from_bits(dtype, value as i64 as u64),
    }
}
