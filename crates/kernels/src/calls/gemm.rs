//! The matrix products, with the formats, types and sizes that choose between their kernels.

use warpwave::tensor::{BlockFormat, Gemm, QuantizedDesc, QuantizedTensor, TensorView};
use warpwave::{Buffer, DType, MemoryKind, Result, Stream};

const DEPTH: usize = 4096;

pub(super) fn make_all(stream: &Stream) -> Result<()> {
    let mut formats = BlockFormat::ALL.to_vec();
    formats.sort_by_key(|format| format.element().bits());
    for format in formats {
        for columns in [256, 4096, 32768] {
            let desc = QuantizedDesc::new(format, &[columns, DEPTH])?;
            let weight = QuantizedTensor::alloc(stream, desc)?.prepare()?;
            weight.restore()?;
            for dtype in [DType::BF16, DType::F16] {
                for rows in [1, 16, 32, 64, 128, 4096] {
                    let a: Buffer = Buffer::new(stream, dtype, rows * DEPTH, MemoryKind::Device)?;
                    let a = TensorView::row_major(a.as_slice(), &[rows, DEPTH])?;
                    Gemm::new().run(&a, &weight, stream)?;
                }
            }
        }
    }
    Ok(())
}
