//! From values to a block-scaled tensor.

use gpu_core::{Dyn, Error, Result};
use runtime::{AsSliceMut, SliceMut};

use super::kernels::{Coding, Loaded, require_values};
use super::tuning::Pass;
use super::walk::{Operand, Operands, Walk};
use crate::{BlockFormat, QuantizedDesc, QuantizedTensor, ScaleRule, TensorView};

/// Up to so many values with their padding, the encoder finds the global scale itself.
const MOST_IN_ONE_LAUNCH: usize = 1 << 12;

/// Quantizes `f32`, `f16` or `bf16` to `format`, with blocks along the last dimension. See
/// [`Quantize`].
///
/// ```
/// # use warpwave::tensor::{self, BlockFormat, DType, TensorView};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let values = stream.upload(&[48.0f32, -13.0, 0.3, 0.1])?;
/// let matrix = TensorView::row_major(&values, &[2, 2])?;
/// let quantized = tensor::quantize(&matrix, BlockFormat::Mxfp4)?;
/// let restored = quantized.dequantize(DType::F32)?;
/// assert_eq!(restored.to_vec::<f32>()?, [48.0, -12.0, 0.25, 0.09375]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn quantize(input: &TensorView<'_>, format: BlockFormat) -> Result<QuantizedTensor> {
    Quantize::new(format).run(input)
}

/// [`quantize`] with options.
///
/// The bytes are those that [`BlockFormat`] defines. MX reads the input once and needs no scratch.
/// NVFP4 reads it twice, and keeps its greatest magnitude in four bytes of scratch.
///
/// ```
/// # use warpwave::tensor::{BlockFormat, DType, Quantize, ScaleRule, TensorView};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let values = stream.upload(&[7.5f32])?;
/// let values = TensorView::row_major(&values, &[1])?;
/// for (rule, restored) in [(ScaleRule::Floor, 6.0), (ScaleRule::Rceil, 8.0)] {
///     let quantized = Quantize::new(BlockFormat::Mxfp4).scale_rule(rule).run(&values)?;
///     assert_eq!(quantized.dequantize(DType::F32)?.to_vec::<f32>()?, [restored]);
/// }
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Quantize {
    format: BlockFormat,
    rule: ScaleRule,
}

impl Quantize {
    /// To `format`, with [`ScaleRule::Floor`].
    pub fn new(format: BlockFormat) -> Self {
        Self { format, rule: ScaleRule::default() }
    }

    /// Chooses the scales of MX blocks by `rule`. It makes no difference to NVFP4.
    pub fn scale_rule(self, rule: ScaleRule) -> Self {
        Self { rule, ..self }
    }

    /// Quantizes into a new tensor.
    pub fn run(&self, input: &TensorView<'_>) -> Result<QuantizedTensor> {
        require_values("the input", input.desc().dtype())?;
        let desc = QuantizedDesc::new(self.format, input.desc().sizes())?;
        let mut output = QuantizedTensor::alloc(input.stream(), desc)?;
        self.run_into(input, &mut output)?;
        Ok(output)
    }

    /// Quantizes into a tensor of this format and the input's sizes. All of its bytes are written.
    pub fn run_into<S: AsSliceMut<Dyn>>(
        &self,
        input: &TensorView<'_>,
        output: &mut QuantizedTensor<S>,
    ) -> Result<()> {
        self.queue(input, output.view_mut()?)
    }

    fn queue(self, input: &TensorView<'_>, output: QuantizedTensor<SliceMut<'_>>) -> Result<()> {
        let Self { format, rule } = self;
        let (stream, dtype) = (input.stream(), input.desc().dtype());
        let (desc, data, scales, global_scale) = output.into_parts();
        require_values("the input", dtype)?;
        stream.require_same(data.stream(), "the output")?;
        if (desc.format(), desc.sizes()) != (format, input.desc().sizes()) {
            return Err(Error::Invalid(format!(
                "the output is {desc}, but must be {format} {:?}",
                input.desc().sizes()
            )));
        }
        if input.desc().is_empty() {
            let of_nothing = format.global_scale(0.0).into();
            return global_scale.map_or(Ok(()), |mut scale| scale.set(of_nothing));
        }

        // SAFETY: a view lies inside its slice, the output's parts fit its descriptor, and that and
        // the input's type are checked above.
        let load = |pass| unsafe { Loaded::new(stream, pass, dtype, Coding::Blocks(format)) };
        let (encode, walk) = (load(Pass::Encode)?, Walk::padded(input.desc(), desc.data())?);
        let values = || Operand::Read(input.storage());
        let operands = Operands {
            values: values(),
            codes: Operand::Written(data),
            scales: Operand::Written(scales),
            rule,
            ..Operands::over(&walk)
        };
        let Some(global_scale) = global_scale else { return encode.launch(stream, operands) };
        let operands = Operands { global_scale: Operand::Written(global_scale), ..operands };
        if walk.len() <= MOST_IN_ONE_LAUNCH {
            return encode.launch(stream, operands);
        }

        let (find_amax, flat) = (load(Pass::FiniteAmax)?, Walk::flat(input.desc())?);
        let mut amax = stream.zeros::<u32>(1)?.erase();
        let finite_amax = Operand::Written(amax.as_slice_mut());
        find_amax
            .launch(stream, Operands { values: values(), finite_amax, ..Operands::over(&flat) })?;
        encode.launch(stream, Operands { finite_amax: Operand::Read(amax.as_slice()), ..operands })
    }
}
