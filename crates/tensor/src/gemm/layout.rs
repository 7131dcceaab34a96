//! The sizes of a prepared weight, whose order `layout.cuh` defines.

use gpu_core::{DType, Error, Result};
use runtime::Slice;

use super::kernels::WeightLayout;
use crate::view::require_output;
use crate::{BlockFormat, QuantizedDesc};

pub(super) const STRIP_ROWS: u32 = 16;
pub(super) const TILE_DEPTH: u32 = 64;
/// What the kernels' widest copies need.
pub(super) const ALIGNMENT: usize = 16;
const NOTE_BYTES: usize = 2;

/// The bytes of 16 rows by 64 columns, with their scales.
pub(super) fn tile_bytes(format: BlockFormat) -> u32 {
    let scales = if format.has_global_scale() { 4 } else { 2 };
    STRIP_ROWS * (TILE_DEPTH * format.element().bits() / u8::BITS + scales)
}

/// A size that kernels can count in 32 bits, also when it is rounded up to tiles.
pub(super) fn dimension(name: &str, size: usize) -> Result<u32> {
    i32::try_from(size).map(i32::cast_unsigned).map_err(|_| {
        Error::Invalid(format!("{name} is {size}, but must be below 2^31; split the product"))
    })
}

impl WeightLayout {
    pub(super) fn of(desc: &QuantizedDesc) -> Result<Self> {
        let (format, sizes) = (desc.format(), desc.sizes());
        let [matrices, rows, depth] = match *sizes {
            [rows, depth] => [1, rows, depth],
            [matrices, rows, depth] => [matrices, rows, depth],
            _ => {
                return Err(Error::Invalid(format!(
                    "the weight is {desc}, but must be [N, K] or [matrices, N, K]"
                )));
            }
        };
        if !depth.is_multiple_of(format.block_len()) {
            return Err(Error::Invalid(format!(
                "the weight is {desc}, whose K does not fill whole blocks; pad it and the \
                 activations with zeros to a multiple of {}",
                format.block_len()
            )));
        }
        let mut layout = Self {
            notes_offset: 0,
            global_scale_offset: 0,
            matrices: dimension("the number of matrices", matrices)?,
            rows: dimension("N", rows)?,
            depth: dimension("K", depth)?,
        };
        let strips = matrices * layout.strips() as usize;
        let tiles_of_strip = layout.strip_tiles() as usize * tile_bytes(format) as usize;
        let all = strips.checked_mul(tiles_of_strip + STRIP_ROWS as usize * NOTE_BYTES);
        layout.global_scale_offset = (all.filter(|&all| isize::try_from(all).is_ok()))
            .ok_or_else(|| Error::Invalid(format!("the prepared form of {desc} is too large")))?;
        layout.notes_offset = strips * tiles_of_strip;
        Ok(layout)
    }

    /// Of one matrix.
    pub(super) fn strips(&self) -> u32 {
        self.rows.div_ceil(STRIP_ROWS)
    }

    pub(super) fn strip_tiles(&self) -> u32 {
        self.depth.div_ceil(TILE_DEPTH)
    }

    pub(super) fn all_strips(&self) -> u64 {
        u64::from(self.matrices) * u64::from(self.strips())
    }

    pub(super) fn bytes(&self, format: BlockFormat) -> usize {
        self.global_scale_offset + if format.has_global_scale() { ALIGNMENT } else { 0 }
    }
}

pub(super) fn checked_layout(desc: &QuantizedDesc, bytes: Slice<'_>) -> Result<WeightLayout> {
    const NAME: &str = "the prepared weight";
    let layout = WeightLayout::of(desc)?;
    let len = layout.bytes(desc.format());
    bytes.dtype().require(NAME, DType::U8)?;
    bytes.require(NAME, bytes.stream(), len)?;
    require_output(bytes, bytes.stream(), len)?;
    if len > 0 && !bytes.address().0.is_multiple_of(ALIGNMENT as u64) {
        return Err(Error::Invalid(format!(
            "{NAME} starts at {:#x}; move it to a multiple of {ALIGNMENT}",
            bytes.address().0
        )));
    }
    Ok(layout)
}
