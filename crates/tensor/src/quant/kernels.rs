//! The kernel source, and the way from types to a loaded kernel.

use gpu_core::{DType, Error, KernelSpec, Kind, Library, Result, library};
use runtime::{Kernel, Stream};

use super::tuning::{Pass, Shape};
use super::walk::Operands;
use crate::BlockFormat;

pub(crate) static SOURCES: Library = library!("tensor" in "src":
    "quant/amax.cu", "quant/decode.cu", "quant/encode.cu",
    "quant/codes.cuh", "quant/element.cuh", "quant/group.cuh", "quant/scaling.cuh", "quant/walk.cuh",
);

/// Fails unless `dtype`, that of a call's `operand`, is one that the kernels take for values.
pub(super) fn require_values(operand: &'static str, dtype: DType) -> Result<()> {
    if matches!(dtype, DType::F32 | DType::F16 | DType::BF16) {
        return Ok(());
    }
    Err(Error::wrong_type(operand, dtype, "f32, f16 or bf16"))
}

/// Fails unless `dtype`, that of a call's `operand`, is one that the kernels take for codes.
pub(super) fn require_codes(operand: &'static str, dtype: DType) -> Result<()> {
    if dtype.kind() == Kind::SmallFloat {
        return Ok(());
    }
    let small = DType::ALL.iter().filter(|dtype| dtype.kind() == Kind::SmallFloat);
    let names: Vec<_> = small.map(|dtype| dtype.name()).collect();
    Err(Error::wrong_type(operand, dtype, format!("one of {}", names.join(", "))))
}

/// What the codes of a conversion are.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Coding {
    Plain(DType),
    Blocks(BlockFormat),
}

impl Coding {
    fn element(self) -> DType {
        match self {
            Self::Plain(element) => element,
            Self::Blocks(format) => format.element(),
        }
    }

    /// Its element and its kind of scale, as a kernel's template arguments.
    pub(crate) fn cpp_arguments(self) -> String {
        let scale = match self {
            Self::Plain(_) => "Unscaled",
            Self::Blocks(format) if format.has_global_scale() => "NvScale",
            Self::Blocks(_) => "MxScale",
        };
        format!("ww::{:?}, ww::{scale}", self.element())
    }
}

/// A kernel that is ready to launch.
pub(super) struct Loaded {
    kernel: Kernel<Operands<'static>>,
    pass: Pass,
    shape: Shape,
}

impl Loaded {
    /// The kernel for `pass` between `value` and `coding`.
    ///
    /// # Safety
    ///
    /// Each launch must pass operands of these types. The input must hold every element of the
    /// walk, and the other operands must have exactly the sizes that the walk calls for.
    pub(super) unsafe fn new(
        stream: &Stream,
        pass: Pass,
        value: DType,
        coding: Coding,
    ) -> Result<Self> {
        let shape = Shape::of(pass, value, coding.element());
        let (value, Shape { group_len, rows, .. }) = (value.cpp_name(), shape);
        let coded = |kernel| {
            format!("ww::{kernel}<{value}, {}, {group_len}, {rows}>", coding.cpp_arguments())
        };
        let (name, source) = match pass {
            Pass::FiniteAmax => (
                format!("ww::FiniteAmax<{value}, {group_len}, {rows}>"),
                "#include \"tensor/quant/amax.cu\"",
            ),
            Pass::Encode => (coded("Encode"), "#include \"tensor/quant/encode.cu\""),
            Pass::Decode => (coded("Decode"), "#include \"tensor/quant/decode.cu\""),
        };
        let spec = KernelSpec::new(name, source, shape.threads)
            .library(&SOURCES)
            .resident_blocks(shape.resident_blocks);
        // SAFETY: passed on to the caller.
        Ok(Self { kernel: unsafe { stream.device().kernel(&spec) }?, pass, shape })
    }

    pub(super) fn launch(&self, stream: &Stream, operands: Operands<'_>) -> Result<()> {
        let work = self.shape.work(operands.walk.len());
        let work = match self.pass {
            // Each of its waves ends with an atomic operation on the same word.
            Pass::FiniteAmax => work.per_multiprocessor(self.shape.resident_blocks),
            Pass::Encode | Pass::Decode => work,
        };
        let kernel: &Kernel<Operands<'_>> = &self.kernel;
        kernel.launch(stream, work, operands)
    }
}
