//! A [`GemmDesc`] in the terms of cuBLASLt and hipBLASLt.

use gpu_core::{DType, Error, Result};

use super::gemm::matrix_dims;
use super::{GemmDesc, GemmOperand, TensorDesc};
use crate::BlockFormat;

/// cuBLASLt keeps block scales in tiles of this many rows and blocks.
const CUBLAS_SCALE_TILE: [usize; 2] = [128, 4];

/// A vendor's GEMM library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlasLt {
    /// NVIDIA's cuBLASLt.
    Cublas,
    /// AMD's hipBLASLt.
    Hipblas,
}

/// The arguments of one `cublasLtMatmul` or `hipblasLtMatmul`, all in column-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlasLtGemm {
    /// Whether the library's A is the descriptor's B, and the reverse. A row-major D is computed as
    /// its transpose, so pointers and scales change places too.
    pub swaps_operands: bool,
    /// The library's A.
    pub a: BlasLtMatrix,
    /// The library's B.
    pub b: BlasLtMatrix,
    /// The library's C. It is D again if the descriptor has no C; pass a `beta` of 0.
    pub c: BlasLtMatrix,
    /// The library's D.
    pub d: BlasLtMatrix,
}

/// The values for one matrix: the arguments of `MatrixLayoutCreate`, and the attributes to set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlasLtMatrix {
    /// Its `cudaDataType` or `hipDataType`.
    pub data_type: u32,
    /// The rows as stored: the size of the fastest dimension.
    pub rows: u64,
    /// The columns as stored.
    pub cols: u64,
    /// The elements, not bytes, from one column to the next.
    pub ld: i64,
    /// `MATRIX_LAYOUT_BATCH_COUNT`.
    pub batch_count: i32,
    /// `MATRIX_LAYOUT_STRIDED_BATCH_OFFSET`, in elements. It is 0 if one matrix serves all.
    pub batch_stride: i64,
    /// What to add to the buffer's address.
    pub offset_bytes: usize,
    /// `MATMUL_DESC_TRANSA` or `TRANSB`, as a `cublasOperation_t` or `hipblasOperation_t`.
    pub operation: i32,
    /// `MATMUL_DESC_A_SCALE_MODE` or `B_SCALE_MODE`, if it has scales. A global scale beside block
    /// scales belongs in `alpha`.
    pub scale_mode: Option<i32>,
    /// The bytes that the library reads at its scale pointer. cuBLASLt wants block scales
    /// rearranged into whole tiles of 128 rows by 4 blocks; hipBLASLt's are counted without gaps.
    pub scale_bytes: usize,
}

impl GemmDesc {
    /// The layout values that `library` asks for. The bias is left to the caller's epilogue.
    ///
    /// It fails if the library cannot express a type or a layout. Whether it has a kernel for them
    /// on a given GPU is for its heuristic to say.
    pub fn blaslt(&self, library: BlasLt) -> Result<BlasLtGemm> {
        // A vector is both row- and column-major. It is best taken along its length.
        let prefers_swap = self.n() > 1 && self.d().strides()[matrix_dims(self.d())[1]] == 1;
        let preferred = self.oriented(library, prefers_swap);
        preferred.or_else(|refusal| self.oriented(library, !prefers_swap).or(Err(refusal)))
    }

    fn oriented(&self, library: BlasLt, swaps_operands: bool) -> Result<BlasLtGemm> {
        let call = Call { library, batch: self.batch() };
        let output = |name, desc| {
            let [rows, columns] = matrix_dims(desc);
            let dims = if swaps_operands { [columns, rows] } else { [rows, columns] };
            call.matrix(name, desc, dims)
        };
        let d = output("D", self.d())?;
        let c = self.c().map_or(Ok(d), |c| output("C", c))?;
        let ([m, a_k], [b_k, n]) = (self.a().product_dims(), self.b().product_dims());
        let a = call.factor("A", self.a(), [a_k, m], !swaps_operands)?;
        let b = call.factor("B", self.b(), [b_k, n], swaps_operands)?;
        let (a, b) = if swaps_operands { (b, a) } else { (a, b) };
        Ok(BlasLtGemm { swaps_operands, a, b, c, d })
    }
}

/// What all matrices of one call share.
#[derive(Clone, Copy)]
struct Call {
    library: BlasLt,
    batch: usize,
}

impl Call {
    /// A factor, with K fastest if it can be: that is the form in which small floats are taken.
    fn factor(
        self,
        name: &'static str,
        factor: &GemmOperand,
        [k, outer]: [usize; 2],
        is_left: bool,
    ) -> Result<BlasLtMatrix> {
        let desc = factor.matrix();
        let k_is_fastest =
            factor.block_scales.is_some() || column_stride(desc, [k, outer]).is_some();
        let mut matrix =
            self.matrix(name, desc, if k_is_fastest { [k, outer] } else { [outer, k] })?;
        matrix.operation = self.library.operation(k_is_fastest == is_left);
        if let Some((format, scales)) = factor.block_scales() {
            if !desc.sizes()[k].is_multiple_of(format.block_len()) {
                let problem = format!("K, its dimension {k}, does not fill whole {format} blocks");
                return Err(self.refuse(name, desc, &problem));
            }
            matrix.scale_mode = Some(scale_mode(Some(format)));
            matrix.scale_bytes = (self.scale_bytes([outer, k].map(|dim| scales.sizes()[dim])))
                .ok_or_else(|| self.refuse(name, desc, "its scales are too many"))?;
        } else if factor.has_global_scale {
            matrix.scale_mode = Some(scale_mode(None));
            matrix.scale_bytes = size_of::<f32>();
        }
        Ok(matrix)
    }

    /// `desc` as a column-major matrix, whose rows and columns are these dimensions of it.
    fn matrix(
        self,
        name: &'static str,
        desc: &TensorDesc,
        [fast, slow]: [usize; 2],
    ) -> Result<BlasLtMatrix> {
        let refuse = |problem: &str| self.refuse(name, desc, problem);
        let data_type = (self.library.data_type(desc.dtype()))
            .ok_or_else(|| refuse("the library lacks that type"))?;
        let ld = column_stride(desc, [fast, slow]).ok_or_else(|| {
            refuse(&format!(
                "dimension {fast} must have a stride of 1, and dimension {slow} must step past it"
            ))
        })?;
        let is_batched = desc.rank() == 3 && desc.sizes()[0] > 1;
        let batch_stride = if is_batched { desc.strides()[0] } else { 0 };
        let container = desc.dtype().container_len() as usize;
        let counts = [
            (format!("the size of dimension {fast}"), desc.sizes()[fast]),
            (format!("the stride of dimension {slow}"), ld),
            ("the stride of the batch".to_owned(), batch_stride),
            ("the offset".to_owned(), desc.offset()),
        ];
        if let Some((what, _)) = counts.iter().find(|(_, count)| !count.is_multiple_of(container)) {
            return Err(refuse(&format!("{what} must fill whole containers of {container}")));
        }
        let too_large = |_| refuse("its batch or a stride is beyond the library's integers");
        Ok(BlasLtMatrix {
            data_type,
            rows: desc.sizes()[fast] as u64,
            cols: desc.sizes()[slow] as u64,
            ld: ld.try_into().map_err(too_large)?,
            batch_count: self.batch.try_into().map_err(too_large)?,
            batch_stride: batch_stride.try_into().map_err(too_large)?,
            offset_bytes: desc.offset() * desc.dtype().bits() as usize / 8,
            operation: self.library.operation(false),
            scale_mode: None,
            scale_bytes: 0,
        })
    }

    fn scale_bytes(self, rows_and_blocks: [usize; 2]) -> Option<usize> {
        let tile = if self.library == BlasLt::Cublas { CUBLAS_SCALE_TILE } else { [1, 1] };
        rows_and_blocks.into_iter().zip(tile).try_fold(self.batch, |bytes, (size, multiple)| {
            bytes.checked_mul(size.checked_next_multiple_of(multiple)?)
        })
    }

    fn refuse(self, name: &str, desc: &TensorDesc, problem: &str) -> Error {
        let library = if self.library == BlasLt::Cublas { "cuBLASLt" } else { "hipBLASLt" };
        Error::Invalid(format!("{library} cannot take {name} ({desc}): {problem}"))
    }
}

/// The leading dimension, if `desc` is column-major in these dimensions. A stride that is never
/// taken does not count.
fn column_stride(desc: &TensorDesc, [fast, slow]: [usize; 2]) -> Option<usize> {
    let is_stepped = |dim: usize| desc.sizes()[dim] > 1 && !desc.is_empty();
    let rows = desc.sizes()[fast];
    let least = rows.max(desc.dtype().container_len() as usize);
    let ld = if is_stepped(slow) { desc.strides()[slow] } else { least };
    ((!is_stepped(fast) || desc.strides()[fast] == 1) && ld >= rows).then_some(ld)
}

/// `SCALAR_32F`, `VEC16_UE4M3` or `VEC32_UE8M0`, which both libraries number alike.
fn scale_mode(format: Option<BlockFormat>) -> i32 {
    match format.map(BlockFormat::scale) {
        None => 0,
        Some(DType::Float8) => 1,
        Some(_) => 2,
    }
}

impl BlasLt {
    fn operation(self, transposes: bool) -> i32 {
        let plain = if self == Self::Cublas { 0 } else { 111 };
        plain + i32::from(transposes)
    }

    /// The value in `library_types.h`. HIP follows CUDA, and adds the FNUZ types.
    fn data_type(self, dtype: DType) -> Option<u32> {
        Some(match dtype {
            DType::F32 => 0,
            DType::F64 => 1,
            DType::F16 => 2,
            DType::I8 => 3,
            DType::U8 => 8,
            DType::I32 => 10,
            DType::U32 => 12,
            DType::BF16 => 14,
            DType::I16 => 20,
            DType::U16 => 22,
            DType::I64 => 24,
            DType::U64 => 26,
            DType::Float8 => 28,
            DType::BFloat8 => 29,
            DType::Float6 => 31,
            DType::BFloat6 => 32,
            DType::Float4 => 33,
            DType::Float8Fnuz if self == Self::Hipblas => 1000,
            DType::BFloat8Fnuz if self == Self::Hipblas => 1001,
            _ => return None,
        })
    }
}
