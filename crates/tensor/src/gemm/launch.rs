//! From a checked product to its launches.

use gpu_core::{BoxShape, Capability, DType, Error, KernelSpec, MemoryKind, Result, Work};
use runtime::{AsSlice, BoxMap, Buffer, Kernel, Slice, Stream, kernel_params};

use super::call::strides;
use super::kernels::{self, Cuts, Matrix, MatrixMut, Output, Problem, Strides};
use super::layout::{ALIGNMENT, STRIP_ROWS, TILE_DEPTH, tile_bytes};
use super::tuning::{Engine, Plan, Sizes};
use crate::{BlockFormat, TensorView, ops};

const COMBINE_THREADS: u32 = 128;
const COMBINE_ROWS: u32 = 16;
const COMBINE_THREAD_ROWS: u32 = 8;
/// The copy engine's strides are below this many bytes.
const STRIDE_LIMIT: usize = 1 << 40;

kernel_params! {
    struct PlainParams<'a> {
        problem: Problem<'a>,
        cuts: Cuts,
    }
}

kernel_params! {
    struct BoxParams<'a> {
        activations: BoxMap<'a>,
        tiles: BoxMap<'a>,
        problem: Problem<'a>,
        cuts: Cuts,
    }
}

kernel_params! {
    struct CombineParams<'a> {
        problem: Problem<'a>,
        cuts: Cuts,
        parts: Slice<'a>,
        part_strides: Strides,
        part_count: u32,
    }
}

/// Queues the product. `a` is the tensor that the problem's A was made from.
///
/// # Safety
///
/// D must have elements and not overlap itself. All operands must lie in their slices, have the
/// types that they state, and fit each other and a weight of `format`.
pub(super) unsafe fn launch(
    problem: Problem<'_>,
    format: BlockFormat,
    a: &TensorView<'_>,
) -> Result<()> {
    let stream = a.stream();
    let dense;
    let mut problem = problem;
    if Engine::has_matrix_kernel(stream.device().target(), &problem.weight.layout)
        && !problem.has_aligned_rows()
    {
        dense = ops::contiguous(a, None, stream)?;
        (problem.a, problem.a_strides) = (dense.as_slice(), strides(dense.desc()));
    }
    problem.fold_batches();
    let plan = Plan::new(stream.device().info(), format, &problem.sizes());
    let product = Product::load(stream, &plan, format, &problem)?;
    if plan.cuts.parts == 1 {
        return product.launch(problem);
    }

    let name = format!(
        "CombineParts<{}, {COMBINE_ROWS}, {COMBINE_THREAD_ROWS}>",
        problem.a.dtype().cpp_name()
    );
    let spec = kernels::spec("combine.cu", &name, COMBINE_THREADS).starts_early();
    // SAFETY: it writes what the product would, from parts that are allocated here for that.
    let combine = unsafe { stream.device().kernel(&spec) }?;
    let block_strips = 2 * COMBINE_THREADS * COMBINE_THREAD_ROWS / COMBINE_ROWS / STRIP_ROWS;
    let cuts = problem.sizes().cuts(block_strips, 1);
    let work = work(&problem.sizes(), COMBINE_ROWS, cuts)?;

    let row = problem.weight.layout.rows.next_multiple_of(2) as usize;
    let part_strides = Strides { batch: row * problem.rows as usize, row, column: 1 };
    let len = part_strides.batch * problem.batches as usize * plan.cuts.parts as usize;
    let mut parts = Buffer::new(stream, DType::F32, len, MemoryKind::Device)?;
    let d = MatrixMut { items: parts.as_slice_mut(), strides: part_strides, is_wide: 1 };
    let (c, bias) = (Matrix::default(), Matrix::default());
    let output = Output { d, c, bias, alpha: 1.0, beta: 0.0, is_paired: 0 };
    product.launch(Problem { output, ..problem })?;
    problem.output.is_paired = problem.can_store_pairs().into();
    let (parts, part_count) = (parts.as_slice(), plan.cuts.parts);
    combine.launch(stream, work, CombineParams { problem, cuts, parts, part_strides, part_count })
}

fn work(sizes: &Sizes, rows: u32, cuts: Cuts) -> Result<Work> {
    let tasks = sizes.most_row_tiles(rows).saturating_mul(u64::from(cuts.panels * cuts.parts));
    i32::try_from(tasks).map(|_| Work::tiles(tasks)).map_err(|_| {
        Error::Invalid(format!("the product has {tasks} tiles, more than 2^31; split it"))
    })
}

impl Problem<'_> {
    fn sizes(&self) -> Sizes {
        let (batches, rows, weight) = (self.batches, self.rows, self.weight.layout);
        Sizes { batches, rows, weight, has_experts: self.offsets.is_some() }
    }

    /// Whether the matrix kernels can copy A's rows as they lie.
    fn has_aligned_rows(&self) -> bool {
        let Strides { batch, row, column } = self.a_strides;
        let fits =
            |stride: usize| (2 * stride).is_multiple_of(ALIGNMENT) && stride < STRIDE_LIMIT / 2;
        column == 1
            && fits(batch)
            && fits(row)
            && (row > 0 || self.rows == 1)
            && self.a.address().0.is_multiple_of(ALIGNMENT as u64)
    }

    /// Makes one matrix of batches that share the weight and the bias, if their rows lie evenly.
    /// The weight is then read once for all.
    fn fold_batches(&mut self) {
        let (rows, Output { d, c, bias, .. }) = (self.rows, &mut self.output);
        let is_shared = self.weight.layout.matrices == 1 && bias.strides.batch == 0;
        let all_rows = rows.checked_mul(self.batches).filter(|&all| i32::try_from(all).is_ok());
        let Some(all_rows) = all_rows.filter(|_| is_shared && self.a_strides.batch > 0) else {
            return;
        };
        let all = [&mut self.a_strides, &mut d.strides, &mut c.strides];
        if rows == 1 || all.iter().all(|of| of.batch == of.row * rows as usize) {
            for strides in all {
                strides.row = strides.batch / rows as usize;
            }
            (self.batches, self.rows) = (1, all_rows);
        }
    }

    fn can_store_pairs(&self) -> bool {
        let MatrixMut { items, strides, .. } = &self.output.d;
        let pair_bytes = 2 * u64::from(items.dtype().container_bytes());
        strides.column == 1
            && [strides.batch, strides.row].iter().all(|stride| stride.is_multiple_of(2))
            && self.weight.layout.rows.is_multiple_of(2)
            && items.address().0.is_multiple_of(pair_bytes)
    }
}

/// A product kernel that is ready to launch.
struct Product<'a> {
    stream: &'a Stream,
    kernel: Loaded,
    plan: &'a Plan,
    work: Work,
    format: BlockFormat,
}

enum Loaded {
    Plain(Kernel<PlainParams<'static>>),
    Boxes(Kernel<BoxParams<'static>>),
}

impl<'a> Product<'a> {
    fn load(
        stream: &'a Stream,
        plan: &'a Plan,
        format: BlockFormat,
        problem: &Problem<'_>,
    ) -> Result<Self> {
        let mut work = work(&problem.sizes(), plan.rows, plan.cuts)?;
        let (spec, device) = (spec(plan, format, problem.a.dtype()), stream.device());
        let has_ring = plan.engine != Engine::Portable;
        if has_ring {
            // A ring fills a multiprocessor, and can stay full from one task to the next.
            work = work.per_multiprocessor(1);
        }
        // SAFETY: only `launch` above uses it, for a problem that its caller vouches for.
        let kernel = unsafe {
            if has_ring && device.target().capabilities.has(Capability::TeamMatrix) {
                Loaded::Boxes(device.kernel(&spec)?)
            } else {
                Loaded::Plain(device.kernel(&spec)?)
            }
        };
        Ok(Self { stream, kernel, plan, work, format })
    }

    fn launch(&self, mut problem: Problem<'_>) -> Result<()> {
        problem.output.is_paired = problem.can_store_pairs().into();
        let cuts = self.plan.cuts;
        match &self.kernel {
            Loaded::Plain(kernel) => {
                let kernel: &Kernel<PlainParams<'_>> = kernel;
                kernel.launch(self.stream, self.work, PlainParams { problem, cuts })
            }
            Loaded::Boxes(kernel) => {
                let kernel: &Kernel<BoxParams<'_>> = kernel;
                let (activations, tiles) = (self.activations(&problem), self.tiles(&problem));
                let params = BoxParams { activations, tiles, problem, cuts };
                kernel.launch(self.stream, self.work, params)
            }
        }
    }

    fn activations<'p>(&self, problem: &Problem<'p>) -> BoxMap<'p> {
        let Strides { batch, row, .. } = problem.a_strides;
        let batches = if batch == 0 { 1 } else { problem.batches };
        let shape = BoxShape {
            item_bytes: 2,
            sizes: [problem.weight.layout.depth, problem.rows, batches].map(u64::from),
            // That of a dimension of size 1 is not used, but must be valid.
            strides: [row, batch].map(|stride| (2 * stride).max(ALIGNMENT) as u64),
            box_sizes: [TILE_DEPTH, self.plan.rows, 1],
            is_swizzled: true,
        };
        BoxMap { slice: problem.a, shape }
    }

    fn tiles<'p>(&self, problem: &Problem<'p>) -> BoxMap<'p> {
        const WORD_BYTES: u32 = 8;
        let (layout, tile_bytes) = (problem.weight.layout, tile_bytes(self.format));
        let strip_bytes = u64::from(layout.strip_tiles()) * u64::from(tile_bytes);
        let strips = u64::from(layout.strips());
        let shape = BoxShape {
            item_bytes: WORD_BYTES,
            sizes: [strip_bytes / u64::from(WORD_BYTES), strips, layout.matrices.into()],
            strides: [strip_bytes, strips * strip_bytes],
            box_sizes: [tile_bytes / WORD_BYTES, self.plan.cuts.block_strips, 1],
            is_swizzled: false,
        };
        BoxMap { slice: problem.weight.bytes, shape }
    }
}

fn spec(plan: &Plan, format: BlockFormat, dtype: DType) -> KernelSpec {
    let head = format!("{}, {}, {}", kernels::format_name(format), dtype.cpp_name(), plan.rows);
    let (file, name) = match plan.engine {
        Engine::Portable => ("portable.cu", format!("PortableProduct<{head}>")),
        Engine::Wave { wave_strips, groups, splits, stages } => {
            ("wave.cu", format!("WaveProduct<{head}, {wave_strips}, {groups}, {splits}, {stages}>"))
        }
        Engine::Team { wave_strips, stages } => {
            ("team.cu", format!("TeamProduct<{head}, {wave_strips}, {stages}>"))
        }
    };
    kernels::spec(file, &name, plan.threads).starts_early()
}
