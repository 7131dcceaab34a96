//! Writes a strided tensor in row-major order, which is the only one that safetensors has.

use std::io::{self, Write};
use std::ops::Range;

use crate::TensorDesc;

/// Writes the elements of `data`, which holds at least the allocated bytes of `desc`.
pub(super) fn write_row_major(desc: &TensorDesc, data: &[u8], out: impl Write) -> io::Result<()> {
    let desc = desc.coalesce().map_err(io::Error::other)?;
    let mut dims: Vec<_> = desc.sizes().iter().zip(desc.strides()).collect();
    let run_len = dims.pop_if(|(_, stride)| **stride == 1).map_or(1, |(&size, _)| size);
    let bits = desc.dtype().bits() as usize;

    let mut stream = BitStream { out, byte: 0, filled: 0 };
    for run in 0..desc.elements().checked_div(run_len).unwrap_or(0) {
        let (mut first, mut rest) = (desc.offset(), run);
        for &(size, stride) in dims.iter().rev() {
            first += rest % size * stride;
            rest /= size;
        }
        stream.append(data, first * bits..(first + run_len) * bits)?;
    }
    stream.finish()
}

struct BitStream<W> {
    out: W,
    byte: u8,
    filled: u32,
}

impl<W: Write> BitStream<W> {
    fn append(&mut self, data: &[u8], mut bits: Range<usize>) -> io::Result<()> {
        if self.filled == 0 && bits.start.is_multiple_of(8) {
            self.out.write_all(&data[bits.start / 8..bits.end / 8])?;
            bits.start = bits.end / 8 * 8;
        }
        for bit in bits {
            self.byte |= (data[bit / 8] >> (bit % 8) & 1) << self.filled;
            self.filled += 1;
            if self.filled == u8::BITS {
                self.out.write_all(&[self.byte])?;
                (self.byte, self.filled) = (0, 0);
            }
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        if self.filled > 0 {
            self.out.write_all(&[self.byte])?;
        }
        self.out.flush()
    }
}
