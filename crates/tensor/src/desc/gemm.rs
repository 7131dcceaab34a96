//! A matrix product and the checks on its operands.

use gpu_core::{DType, Error, Result};

use super::{QuantizedDesc, TensorDesc};
use crate::BlockFormat;

/// A factor of a [`GemmDesc`]: a matrix as it is stored, whether it is transposed, and its scales.
///
/// It is made from a [`TensorDesc`] or a [`QuantizedDesc`], and checked by [`GemmDesc::new`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GemmOperand {
    pub(super) matrix: TensorDesc,
    pub(super) is_transposed: bool,
    pub(super) block_scales: Option<(BlockFormat, TensorDesc)>,
    pub(super) has_global_scale: bool,
}

impl From<TensorDesc> for GemmOperand {
    fn from(matrix: TensorDesc) -> Self {
        Self { matrix, is_transposed: false, block_scales: None, has_global_scale: false }
    }
}

impl From<QuantizedDesc> for GemmOperand {
    fn from(desc: QuantizedDesc) -> Self {
        Self::from(desc.values().clone()).with_block_scales(desc.format(), desc.scales().clone())
    }
}

impl GemmOperand {
    /// The same, with its rows and columns exchanged in the product.
    #[must_use]
    pub fn transpose(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    /// The same, with a scale for each block along K. `scales` has the matrix's sizes, but for K,
    /// which it counts in blocks, rounded up. Its strides are free.
    #[must_use]
    pub fn with_block_scales(self, format: BlockFormat, scales: TensorDesc) -> Self {
        let has_global_scale = self.has_global_scale || format.has_global_scale();
        Self { block_scales: Some((format, scales)), has_global_scale, ..self }
    }

    /// The same, with one `f32` that multiplies all of it, as is usual for 8-bit floats.
    #[must_use]
    pub fn with_global_scale(self) -> Self {
        Self { has_global_scale: true, ..self }
    }

    /// The matrix as it is stored.
    pub fn matrix(&self) -> &TensorDesc {
        &self.matrix
    }

    /// Whether the product uses its transpose.
    pub fn is_transposed(&self) -> bool {
        self.is_transposed
    }

    /// Its format and scales, if it is block-scaled.
    pub fn block_scales(&self) -> Option<(BlockFormat, &TensorDesc)> {
        self.block_scales.as_ref().map(|(format, scales)| (*format, scales))
    }

    /// Whether one `f32` multiplies all of it. That is always so for NVFP4.
    pub fn has_global_scale(&self) -> bool {
        self.has_global_scale
    }

    /// The stored dimensions that are its rows and its columns in the product.
    pub(super) fn product_dims(&self) -> [usize; 2] {
        let [rows, columns] = matrix_dims(&self.matrix);
        if self.is_transposed { [columns, rows] } else { [rows, columns] }
    }

    fn check_scales(&self, [name, scales_name]: [&'static str; 2], k_dim: usize) -> Result<()> {
        let Some((format, scales)) = self.block_scales() else { return Ok(()) };
        self.matrix.dtype().require(name, format.element())?;
        scales.dtype().require(scales_name, format.scale())?;
        let mut expected = self.matrix.sizes().to_vec();
        expected[k_dim] = expected[k_dim].div_ceil(format.block_len());
        let differs = |&dim: &usize| scales.sizes().get(dim) != expected.get(dim);
        (0..scales.rank().max(expected.len())).find(differs).map_or(Ok(()), |dim| {
            Err(Error::Invalid(format!(
                "{scales_name} is {scales}, which is wrong in dimension {dim}: {name} is {}, with \
                 blocks of {} along K, its dimension {k_dim}, so the sizes must be {expected:?}",
                self.matrix,
                format.block_len()
            )))
        })
    }
}

/// The operands of `D = alpha × op(A) × op(B) + beta × C + bias`, known to fit together.
///
/// `op(A)` is M × K, `op(B)` is K × N, and C and D are M × N, each with any strides. A matrix of
/// rank 3 has the batch as its first dimension; an input without one, or with one of size 1, serves
/// the whole batch.
///
/// ```
/// # use tensor::{BlockFormat, DType, GemmDesc, GemmOperand, QuantizedDesc, TensorDesc};
/// let activations = TensorDesc::row_major(DType::BF16, &[16, 2880])?;
/// let weights = QuantizedDesc::new(BlockFormat::Mxfp4, &[5760, 2880])?;
/// let output = TensorDesc::row_major(DType::BF16, &[16, 5760])?;
/// let gemm = GemmDesc::new(activations, GemmOperand::from(weights).transpose(), output)?;
/// assert_eq!((gemm.m(), gemm.n(), gemm.k()), (16, 5760, 2880));
/// assert_eq!((gemm.flops(), gemm.allocated_bytes()), (530_841_600, 9_089_280));
/// # Ok::<(), tensor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GemmDesc {
    a: GemmOperand,
    b: GemmOperand,
    c: Option<TensorDesc>,
    d: TensorDesc,
    bias: Option<TensorDesc>,
}

/// One dimension of a named operand.
#[derive(Clone, Copy)]
struct Dim<'a>(&'static str, &'a TensorDesc, usize);

impl GemmDesc {
    /// The product of `a` and `b`, written to `d`. An error names the operand and the dimension.
    pub fn new(
        a: impl Into<GemmOperand>,
        b: impl Into<GemmOperand>,
        d: TensorDesc,
    ) -> Result<Self> {
        Self { a: a.into(), b: b.into(), c: None, d, bias: None }.checked()
    }

    /// The same, with the addend C.
    pub fn with_c(self, c: TensorDesc) -> Result<Self> {
        Self { c: Some(c), ..self }.checked()
    }

    /// The same, with a bias that is added to every row: `[N]`, or `[batch, N]`.
    pub fn with_bias(self, bias: TensorDesc) -> Result<Self> {
        Self { bias: Some(bias), ..self }.checked()
    }

    /// The left factor.
    pub fn a(&self) -> &GemmOperand {
        &self.a
    }

    /// The right factor.
    pub fn b(&self) -> &GemmOperand {
        &self.b
    }

    /// The addend, if there is one.
    pub fn c(&self) -> Option<&TensorDesc> {
        self.c.as_ref()
    }

    /// The result.
    pub fn d(&self) -> &TensorDesc {
        &self.d
    }

    /// The bias, if there is one.
    pub fn bias(&self) -> Option<&TensorDesc> {
        self.bias.as_ref()
    }

    /// The number of products.
    pub fn batch(&self) -> usize {
        if self.d.rank() == 3 { self.d.sizes()[0] } else { 1 }
    }

    /// The rows of D.
    pub fn m(&self) -> usize {
        self.d.sizes()[matrix_dims(&self.d)[0]]
    }

    /// The columns of D.
    pub fn n(&self) -> usize {
        self.d.sizes()[matrix_dims(&self.d)[1]]
    }

    /// The terms of each sum.
    pub fn k(&self) -> usize {
        self.a.matrix.sizes()[self.a.product_dims()[1]]
    }

    /// `2 × batch × M × N × K`, as is the custom: scales, C and the bias are not counted.
    pub fn flops(&self) -> u64 {
        self.d.elements() as u64 * self.k() as u64 * 2
    }

    /// The allocated bytes of all operands and scales together.
    pub fn allocated_bytes(&self) -> usize {
        self.operand_bytes().sum()
    }

    fn operand_bytes(&self) -> impl Iterator<Item = usize> {
        let factors = [&self.a, &self.b].map(|factor| {
            let scales = factor.block_scales().map_or(0, |(_, scales)| scales.allocated_bytes());
            let global_scale = if factor.has_global_scale { size_of::<f32>() } else { 0 };
            factor.matrix.allocated_bytes() + scales + global_scale
        });
        let others = [self.c(), Some(&self.d), self.bias()].into_iter().flatten();
        factors.into_iter().chain(others.map(TensorDesc::allocated_bytes))
    }

    fn checked(self) -> Result<Self> {
        self.check_operand("D", &self.d, 2)?;
        self.check_operand("A", &self.a.matrix, 2)?;
        self.check_operand("B", &self.b.matrix, 2)?;
        let [m, n] = matrix_dims(&self.d).map(|dim| Dim("D", &self.d, dim));
        let [a_m, a_k] = self.a.product_dims().map(|dim| Dim("A", &self.a.matrix, dim));
        let [b_k, b_n] = self.b.product_dims().map(|dim| Dim("B", &self.b.matrix, dim));
        agree("K", b_k, a_k)?;
        agree("M", a_m, m)?;
        agree("N", b_n, n)?;
        self.a.check_scales(["A", "the scale tensor of A"], a_k.2)?;
        self.b.check_scales(["B", "the scale tensor of B"], b_k.2)?;
        if let Some(c) = &self.c {
            self.check_operand("C", c, 2)?;
            let [c_m, c_n] = matrix_dims(c).map(|dim| Dim("C", c, dim));
            agree("M", c_m, m)?;
            agree("N", c_n, n)?;
        }
        if let Some(bias) = &self.bias {
            self.check_operand("the bias", bias, 1)?;
            agree("N", Dim("the bias", bias, bias.rank() - 1), n)?;
        }
        if self.d.may_overlap() {
            return Err(Error::Invalid(format!(
                "D is {}, whose elements may overlap; give each result a place of its own",
                self.d
            )));
        }
        let flops = self.d.elements().checked_mul(self.k()).and_then(|terms| terms.checked_mul(2));
        if flops.and(self.operand_bytes().try_fold(0, usize::checked_add)).is_none() {
            return Err(Error::Invalid(format!(
                "the product for D, {}, with K = {} is too large: its FLOPs or bytes overflow",
                self.d,
                self.k()
            )));
        }
        Ok(self)
    }

    /// Checks the type, the rank and the batch of an operand that has `rank` when it has no batch.
    fn check_operand(&self, operand: &'static str, desc: &TensorDesc, rank: usize) -> Result<()> {
        if matches!(desc.dtype(), DType::Bool | DType::E8M0) {
            let expected = "a type of numbers that can be added".to_owned();
            return Err(Error::wrong_type(operand, desc.dtype(), expected));
        }
        if desc.rank() != rank && desc.rank() != rank + 1 {
            return Err(Error::Invalid(format!(
                "{operand} is {desc}, but must have rank {rank}, or {} with the batch first",
                rank + 1
            )));
        }
        if desc.rank() > rank && ![1, self.batch()].contains(&desc.sizes()[0]) {
            return Err(Error::Invalid(format!(
                "the batch differs: dimension 0 of {operand} ({desc}) is {}, but must be 1 or that \
                 of D ({}), {}",
                desc.sizes()[0],
                self.d,
                self.batch()
            )));
        }
        Ok(())
    }
}

/// The dimensions of the rows and the columns of a matrix of rank 2 or 3.
pub(super) fn matrix_dims(matrix: &TensorDesc) -> [usize; 2] {
    [matrix.rank() - 2, matrix.rank() - 1]
}

fn agree(role: &str, one: Dim<'_>, other: Dim<'_>) -> Result<()> {
    let size = |Dim(_, desc, dim): Dim<'_>| desc.sizes()[dim];
    if size(one) == size(other) {
        return Ok(());
    }
    let [one, other] = [one, other].map(|found @ Dim(operand, desc, dim)| {
        format!("dimension {dim} of {operand} ({desc}) is {}", size(found))
    });
    Err(Error::Invalid(format!("{role} differs: {one}, but {other}")))
}
