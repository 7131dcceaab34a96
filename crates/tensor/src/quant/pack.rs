//! Plain casts to and from the small floats.

use gpu_core::{DType, Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, SliceMut};

use super::kernels::{Coding, Loaded, require_codes, require_values};
use super::tuning::Pass;
use super::walk::{Operand, Operands, Walk};
use crate::view::{require_exact_storage, require_output};
use crate::{Allocate, Tensor, TensorDesc, TensorView};

/// Converts `f32`, `f16` or `bf16` to the small float `dtype`, as its scalar type does.
///
/// The result is the bytes of a row-major tensor with the input's sizes: one bit stream, with no
/// padding between rows. It needs no scratch.
///
/// ```
/// # use warpwave::tensor::{self, DType, TensorView};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let values = stream.upload(&[0.5f32, 1.0, -2.7])?;
/// let bytes = tensor::pack(&TensorView::row_major(&values, &[3])?, DType::Float4)?;
/// assert_eq!(bytes.to_vec()?, [0x21, 0x0D]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn pack(input: &TensorView<'_>, dtype: DType) -> Result<Buffer<u8>> {
    let mut output = input.stream().alloc(packed_desc(input, dtype)?.allocated_bytes())?;
    pack_into(input, dtype, &mut output)?;
    Ok(output)
}

/// Like [`pack`], into exactly as many bytes. Their type is `u8`, or `dtype` if that fills a byte.
pub fn pack_into<T: Item>(
    input: &TensorView<'_>,
    dtype: DType,
    mut output: impl AsSliceMut<T>,
) -> Result<()> {
    run_pack(input, dtype, output.as_slice_mut().erase())
}

/// Converts a small float to `dtype`, which is `f32`, `f16` or `bf16`. The result is row-major.
///
/// It is exact, but for an `E8M0` outside the range of `f16`, and needs no scratch.
///
/// ```
/// # use warpwave::tensor::{self, DType, TensorDesc, TensorView};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let bytes = stream.upload(&[0x21u8, 0x0D])?;
/// let packed = TensorView::new(&bytes, TensorDesc::row_major(DType::Float4, &[3])?)?;
/// assert_eq!(tensor::unpack(&packed, DType::F32)?.to_vec::<f32>()?, [0.5, 1.0, -3.0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn unpack(input: &TensorView<'_>, dtype: DType) -> Result<Tensor> {
    require_codes("the input", input.desc().dtype())?;
    require_values("the output", dtype)?;
    let mut output = input.stream().allocate(dtype, input.desc().sizes())?;
    unpack_into(input, &mut output)?;
    Ok(output)
}

/// Like [`unpack`], into a slice with an item for each element.
pub fn unpack_into<T: Item>(input: &TensorView<'_>, mut output: impl AsSliceMut<T>) -> Result<()> {
    run_unpack(input, output.as_slice_mut().erase())
}

fn packed_desc(input: &TensorView<'_>, dtype: DType) -> Result<TensorDesc> {
    require_values("the input", input.desc().dtype())?;
    require_codes("the output", dtype)?;
    TensorDesc::row_major(dtype, &[input.desc().elements()])
}

fn run_pack(input: &TensorView<'_>, dtype: DType, output: SliceMut<'_>) -> Result<()> {
    let (stream, desc) = (input.stream(), input.desc());
    require_exact_storage("the output", output.as_slice(), stream, &packed_desc(input, dtype)?)?;
    if desc.is_empty() {
        return Ok(());
    }
    // SAFETY: a view lies inside its slice, and the types and the output are checked above.
    let kernel = unsafe { Loaded::new(stream, Pass::Encode, desc.dtype(), Coding::Plain(dtype)) }?;
    let (values, codes) = (Operand::Read(input.storage()), Operand::Written(output));
    kernel.launch(stream, Operands { values, codes, ..Operands::over(&Walk::flat(desc)?) })
}

fn run_unpack(input: &TensorView<'_>, output: SliceMut<'_>) -> Result<()> {
    let (stream, desc, dtype) = (input.stream(), input.desc(), output.dtype());
    require_codes("the input", desc.dtype())?;
    require_values("the output", dtype)?;
    require_output(output.as_slice(), stream, desc.elements())?;
    if desc.is_empty() {
        return Ok(());
    }
    // SAFETY: a view lies inside its slice, and the types and the output are checked above.
    let kernel = unsafe { Loaded::new(stream, Pass::Decode, dtype, Coding::Plain(desc.dtype())) }?;
    let (values, codes) = (Operand::Written(output), Operand::Read(input.storage()));
    kernel.launch(stream, Operands { values, codes, ..Operands::over(&Walk::flat(desc)?) })
}
