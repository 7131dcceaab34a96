//! The public call, and its checks.

use gpu_core::{DType, Dyn, Error, Item, Kind, Result};
use runtime::{AsSlice, AsSliceMut, FaultFlag, Slice, SliceMut};

use super::kernels::{Matrix, MatrixMut, Output, Problem, Strides, Weight};
use super::launch::launch;
use super::layout::dimension;
use super::prepared::PreparedWeight;
use crate::view::require_output;
use crate::{Allocate, GemmDesc, GemmOperand, QuantizedDesc, TensorDesc, TensorView, ops};

/// `D = alpha × A × Wᵀ + beta × C + bias`, for `f16` or `bf16` activations A and a block-scaled
/// weight W.
///
/// A is `[M, K]` or `[batch, M, K]`, and W is `[N, K]` or `[batch, N, K]`. The operands must fit as
/// [`GemmDesc`] says, and can have any strides. D, C and the bias each have A's type or `f32`.
///
/// Each weight counts as the `f32` that [`BlockFormat::decode`](crate::BlockFormat::decode) gives,
/// also where that is infinite or NaN. Sums are `f32`, and the same in every run. The call only
/// queues work, and can be captured. On tensor cores, scratch is a copy of A unless its rows are dense
/// and aligned to 16 bytes, and `f32` parts of D where K is split to fill the device.
///
/// ```
/// # use warpwave::tensor::{BlockFormat, Gemm, TensorView, quantize};
/// # use warpwave::bf16;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let values = stream.upload(&[0.5f32; 3 * 64])?;
/// let values = TensorView::row_major(&values, &[3, 64])?;
/// let weight = quantize(&values, BlockFormat::Mxfp4)?.prepare()?;
///
/// let x = stream.upload(&[bf16::ONE; 64])?;
/// let x = TensorView::row_major(&x, &[1, 64])?;
/// let bias = stream.upload(&[0.0f32, 1.0, 2.0])?;
/// let y = Gemm::new().bias(TensorView::row_major(&bias, &[3])?).run(&x, &weight, &stream)?;
/// assert_eq!(y.to_vec::<bf16>()?, [32.0, 33.0, 34.0].map(bf16::from_f32));
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Gemm<'a> {
    alpha: f32,
    beta: f32,
    addend: Addend<'a>,
    bias: Option<TensorView<'a>>,
    offsets: Option<Slice<'a>>,
    returned: Option<DType>,
}

#[derive(Clone, Debug)]
enum Addend<'a> {
    Nothing,
    Tensor(TensorView<'a>),
    Output,
}

impl Default for Gemm<'_> {
    fn default() -> Self {
        Self {
            alpha: 1.0,
            beta: 0.0,
            addend: Addend::Nothing,
            bias: None,
            offsets: None,
            returned: None,
        }
    }
}

impl<'a> Gemm<'a> {
    /// The plain product `A × Wᵀ`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies the product by `alpha`.
    pub fn alpha(self, alpha: f32) -> Self {
        Self { alpha, ..self }
    }

    /// Adds `beta × c`. As in BLAS, `c` is not read if `beta` is zero.
    pub fn plus(self, beta: f32, c: TensorView<'a>) -> Self {
        Self { beta, addend: Addend::Tensor(c), ..self }
    }

    /// Like [`plus`](Self::plus), with what [`run_into`](Self::run_into)'s output holds as C.
    pub fn accumulate(self, beta: f32) -> Self {
        Self { beta, addend: Addend::Output, ..self }
    }

    /// Adds `bias` to every row. It is `[N]`, or has a row for each batch or expert.
    pub fn bias(self, bias: TensorView<'a>) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Makes it the product of a mixture-of-experts layer: the rows `offsets[e]..offsets[e + 1]` of
    /// A, which is `[M, K]`, meet matrix `e` of W, which is `[experts, N, K]`.
    ///
    /// The offsets are integers of 32 or 64 bits, one more than there are experts, and are read
    /// whenever the work runs. Rows of no expert are not written. An expert whose offsets decrease
    /// or pass M is skipped, and the stream's next wait returns [`Error::Fault`].
    pub fn experts<T: Item>(self, offsets: impl Into<Slice<'a, T>>) -> Self {
        Self { offsets: Some(offsets.into().erase()), ..self }
    }

    /// Sets the type of the D that [`run`](Self::run) makes, which otherwise is that of A. It can be
    /// `f32`.
    pub fn returning(self, dtype: DType) -> Self {
        Self { returned: Some(dtype), ..self }
    }

    /// A new, row-major D, from `out`: a [`Stream`](runtime::Stream), or a framework's
    /// own [`Allocate`].
    pub fn run<A: Allocate>(
        &self,
        a: &TensorView<'_>,
        weight: &PreparedWeight<impl AsSlice<Dyn>>,
        out: &A,
    ) -> Result<A::Tensor> {
        if matches!(self.addend, Addend::Output) {
            return Err(Error::Invalid("a new D has nothing to accumulate; use run_into".into()));
        }
        let desc = self.output_desc(a.desc(), weight.desc())?;
        self.describe(a.desc(), weight.desc(), &desc)?;
        let mut d = ops::result(out, a.stream(), desc.dtype(), desc.sizes())?;
        self.run_into(a, weight, &mut d, &desc)?;
        Ok(d)
    }

    /// Writes D, which `desc` describes in the slice `d`. What lies between its elements is kept.
    pub fn run_into<T: Item>(
        &self,
        a: &TensorView<'_>,
        weight: &PreparedWeight<impl AsSlice<Dyn>>,
        mut d: impl AsSliceMut<T>,
        desc: &TensorDesc,
    ) -> Result<()> {
        self.run_erased(a, weight.desc(), weight.checked()?, d.as_slice_mut().erase(), desc)
    }

    fn output_desc(&self, a: &TensorDesc, weight: &QuantizedDesc) -> Result<TensorDesc> {
        let (&[.., m, _], &[ref matrices @ .., n, _]) = (a.sizes(), weight.sizes()) else {
            return Err(Error::Invalid(format!("A is {a}, but must be [M, K] or [batch, M, K]")));
        };
        let batch = match (&a.sizes()[..a.rank() - 2], matrices) {
            ([] | [1], [_]) if self.offsets.is_none() => matrices,
            (of_a, _) => of_a,
        };
        TensorDesc::row_major(self.returned.unwrap_or(a.dtype()), &[batch, &[m, n]].concat())
    }

    /// Checks the types and sizes. With experts, it describes the product with any one of them.
    fn describe(&self, a: &TensorDesc, weight: &QuantizedDesc, d: &TensorDesc) -> Result<GemmDesc> {
        let dtype = a.dtype();
        if !matches!(dtype, DType::F16 | DType::BF16) {
            return Err(Error::wrong_type("A", dtype, "f16 or bf16"));
        }
        let c = if let Addend::Tensor(c) = &self.addend { Some(c.desc()) } else { None };
        let bias = self.bias.as_ref().map(TensorView::desc);
        for (operand, desc) in [("D", Some(d)), ("C", c), ("the bias", bias)] {
            if let Some(found) = desc.map(TensorDesc::dtype)
                && ![dtype, DType::F32].contains(&found)
            {
                return Err(Error::wrong_type(operand, found, format!("{dtype} or f32")));
            }
        }
        let (weight, bias) = match self.offsets {
            Some(offsets) => one_expert(offsets, weight, d, bias)?,
            None => (weight.clone(), bias.cloned()),
        };
        let gemm = GemmDesc::new(a.clone(), GemmOperand::from(weight).transpose(), d.clone())?;
        let gemm = c.into_iter().cloned().try_fold(gemm, GemmDesc::with_c)?;
        bias.into_iter().try_fold(gemm, GemmDesc::with_bias)
    }

    fn run_erased(
        &self,
        a: &TensorView<'_>,
        weight_desc: &QuantizedDesc,
        weight: Weight<'_>,
        d: SliceMut<'_>,
        d_desc: &TensorDesc,
    ) -> Result<()> {
        let gemm = self.describe(a.desc(), weight_desc, d_desc)?;
        TensorView::new(d.as_slice(), d_desc.clone())?;
        let c = if let Addend::Tensor(c) = &self.addend { Some(c) } else { None };
        let stream = a.stream();
        for (operand, other) in [
            ("the weight", Some(weight.bytes.stream())),
            ("D", Some(d.stream())),
            ("C", c.map(TensorView::stream)),
            ("the bias", self.bias.as_ref().map(TensorView::stream)),
            ("the offsets", self.offsets.map(|offsets| offsets.stream())),
        ] {
            other.map_or(Ok(()), |other| stream.require_same(other, operand))?;
        }
        if d_desc.is_empty() || weight.layout.matrices == 0 {
            return Ok(());
        }

        let is_wide = u32::from(d_desc.dtype() == DType::F32);
        let d = MatrixMut { items: d.slice(d_desc.offset()..)?, strides: strides(d_desc), is_wide };
        let c = match &self.addend {
            Addend::Tensor(c) if self.beta != 0.0 => matrix(c, strides(c.desc()))?,
            Addend::Output if self.beta != 0.0 => {
                // SAFETY: an element is read by the one thread that then writes it.
                Matrix { items: Some(unsafe { d.items.alias() }), strides: d.strides, is_wide }
            }
            _ => Matrix::default(),
        };
        let bias = self.bias.as_ref().map_or(Ok(Matrix::default()), |bias| {
            let Strides { row: batch, column, .. } = strides(bias.desc());
            matrix(bias, Strides { batch, row: 0, column })
        })?;
        let problem = Problem {
            a: from_first(a)?,
            a_strides: strides(a.desc()),
            weight,
            output: Output { d, c, bias, alpha: self.alpha, beta: self.beta, is_paired: 0 },
            offsets: self.offsets,
            fault: FaultFlag,
            offset_words: self.offsets.map_or(0, |offsets| offsets.dtype().bits() / u32::BITS),
            batches: dimension("the batch", gemm.batch())?,
            rows: dimension("M", gemm.m())?,
        };
        // SAFETY: each operand lies in its slice and fits the others, and D does not overlap itself.
        unsafe { launch(problem, weight_desc.format(), a) }
    }
}

/// Checks what is special to experts, and gives the weight and the bias of one.
fn one_expert(
    offsets: Slice<'_>,
    weight: &QuantizedDesc,
    d: &TensorDesc,
    bias: Option<&TensorDesc>,
) -> Result<(QuantizedDesc, Option<TensorDesc>)> {
    let (&[experts, n, k], 2) = (weight.sizes(), d.rank()) else {
        return Err(Error::Invalid(format!(
            "with experts the weight must be [experts, N, K] and D must be [M, N], but they are \
             {weight} and {d}"
        )));
    };
    let found = offsets.dtype();
    if !matches!((found.kind(), found.bits()), (Kind::Signed | Kind::Unsigned, 32 | 64)) {
        let expected = "u32, i32, u64 or i64";
        return Err(Error::wrong_type("the offsets", found, expected));
    }
    offsets.require("the offsets", offsets.stream(), experts + 1)?;
    require_output(offsets, offsets.stream(), experts + 1)?;
    let bias = bias.map(|bias| match *bias.sizes() {
        [rows, columns] if rows == experts || rows == 1 => {
            TensorDesc::row_major(bias.dtype(), &[columns])
        }
        [_] => Ok(bias.clone()),
        _ => Err(Error::Invalid(format!(
            "the bias is {bias}, but for {experts} experts must be [{n}] or [{experts}, {n}]"
        ))),
    });
    Ok((QuantizedDesc::new(weight.format(), &[n, k])?, bias.transpose()?))
}

/// Those of the last three dimensions. One that is absent or has size 1 gets 0.
pub(super) fn strides(desc: &TensorDesc) -> Strides {
    let from_last = |back: usize| {
        let dim = desc.rank().checked_sub(back).filter(|&dim| desc.sizes()[dim] > 1);
        dim.map_or(0, |dim| desc.strides()[dim])
    };
    Strides { batch: from_last(3), row: from_last(2), column: from_last(1) }
}

fn from_first<'a>(view: &TensorView<'a>) -> Result<Slice<'a>> {
    view.storage().slice(if view.desc().is_empty() { 0 } else { view.desc().offset() }..)
}

fn matrix<'a>(view: &TensorView<'a>, strides: Strides) -> Result<Matrix<'a>> {
    let is_wide = u32::from(view.desc().dtype() == DType::F32);
    Ok(Matrix { items: Some(from_first(view)?), strides, is_wide })
}
