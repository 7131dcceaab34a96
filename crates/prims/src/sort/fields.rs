//! Keys as lists of number fields, and the bits of them that count.

use std::ops::Range;

use gpu_core::{DType, Error, Kind, Result};

use crate::function::{Functor, Packed};
use crate::order::KeyOrder;

const WORD_BITS: u32 = u64::BITS;

/// The fields of a key, whose ordinals make one long number, as in `fields.cuh`.
pub(super) struct Fields {
    key: DType,
    /// Each one's offset, type and order, the least significant first.
    parts: Vec<(usize, DType, KeyOrder)>,
    /// The bits of the long number that count. No bits are `0..0`.
    pub(super) bits: Range<u32>,
}

impl Fields {
    /// Without a list of fields, the key is its only field.
    pub(super) fn new(
        key: DType,
        listed: Option<&[(usize, DType)]>,
        bits: Option<Range<u32>>,
    ) -> Result<Self> {
        let (whole, key_bytes) = ([(0, key)], key.container_bytes() as usize);
        let listed = listed.unwrap_or(&whole);
        if !(1..=key_bytes).contains(&listed.len()) {
            let count = listed.len();
            return Err(Error::Invalid(format!("{key} has 1 to {key_bytes} fields, not {count}")));
        }
        let mut parts = Vec::new();
        for &(offset, dtype) in listed.iter().rev() {
            let pieces = numbers_of(dtype)?;
            let (size, align) = (dtype.container_bytes() as usize, pieces[0].container_bytes());
            let is_aligned = (offset | key_bytes).is_multiple_of(align as usize);
            if !is_aligned || offset.saturating_add(size) > key_bytes {
                return Err(Error::Invalid(format!(
                    "a field of {dtype} at byte {offset} is misaligned in {key} or passes its \
                     {key_bytes} bytes; take offsets from offset_of!"
                )));
            }
            for (piece, offset) in pieces.into_iter().zip((offset..).step_by(align as usize)) {
                parts.push((offset, piece, KeyOrder::new(piece, false)?));
            }
        }
        let mut fields = Self { key, parts, bits: 0..0 };
        fields.bits = bits.map_or(Ok(0..fields.width()), |bits| fields.checked(bits))?;
        Ok(fields)
    }

    fn width(&self) -> u32 {
        self.parts.iter().map(|(_, dtype, _)| dtype.bits()).sum()
    }

    fn checked(&self, bits: Range<u32>) -> Result<Range<u32>> {
        if let Some(&(_, found, _)) = self.parts.iter().find(|part| part.1.kind() == Kind::Float) {
            let expected = "an integer, for a sort on a bit range";
            return Err(Error::wrong_type("the keys", found, expected));
        }
        if bits.start > bits.end || bits.end > self.width() {
            return Err(Error::Invalid(format!(
                "the bit range {bits:?} does not lie in 0..{}, the key bits of {}",
                self.width(),
                self.key
            )));
        }
        Ok(if bits.is_empty() { 0..0 } else { bits })
    }

    /// The type of the number that is the whole key, if there is one.
    pub(super) fn as_number(&self) -> Option<DType> {
        match self.parts[..] {
            [(0, dtype, _)] if dtype.bits() == self.key.bits() => Some(dtype),
            _ => None,
        }
    }

    /// Whether one key comes before another in ascending order.
    pub(super) fn less(&self) -> Functor {
        let mut position = 0;
        let fields = self.parts.iter().map(|&(offset, dtype, order)| {
            let KeyOrder { flip, infinity, .. } = order;
            let (less, index) = (order.cpp_name(), offset / dtype.container_bytes() as usize);
            let field = format!("ww::Field<{less}, {index}, {position}, {flip}ull, {infinity}ull>");
            position += dtype.bits();
            field
        });
        let fields = fields.collect::<Vec<_>>().join(", ");
        let mut arguments = Packed::default();
        arguments[0] = u64::from(self.bits.start) | u64::from(self.bits.end) << 32;
        let include = "#include \"prims/sort/fields.cuh\"\n".to_owned();
        Functor {
            name: format!("ww::FieldOrder<{}, {fields}>", self.width().div_ceil(WORD_BITS)),
            definitions: vec![include],
            item: self.key.unsigned().unwrap_or(self.key),
            arguments,
        }
    }
}

/// The numbers that a field consists of, the least significant first.
fn numbers_of(dtype: DType) -> Result<Vec<DType>> {
    match dtype.kind() {
        Kind::Unsigned | Kind::Signed | Kind::Float | Kind::Bool => Ok(vec![dtype]),
        _ if dtype == DType::U128 => Ok(vec![DType::U64, DType::U64]),
        _ if dtype == DType::I128 => Ok(vec![DType::U64, DType::I64]),
        _ => {
            let expected = "an integer, bool, f16, bf16, f32 or f64; other types need \
                            `Sort::fields` or `Sort::by`";
            Err(Error::wrong_type("the keys", dtype, expected))
        }
    }
}
