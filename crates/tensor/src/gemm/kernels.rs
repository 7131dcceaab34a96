//! The kernel source, and the parameters that `layout.cuh`, `output.cuh` and `problem.cuh` declare.

use gpu_core::{Dyn, KernelSpec, Library, library};
use runtime::{FaultFlag, Slice, SliceMut, kernel_params};

use crate::{BlockFormat, quant};

static SOURCES: Library = library!("gemm" in "src/gemm":
    "combine.cu", "portable.cu", "repack.cu", "team.cu", "wave.cu",
    "codes.cuh", "decoder.cuh", "layout.cuh", "output.cuh", "problem.cuh", "ring.cuh", "strip.cuh",
);

/// The kernel `name` of `file`, in blocks of `threads`.
pub(super) fn spec(file: &str, name: &str, threads: u32) -> KernelSpec {
    KernelSpec::new(format!("ww::gemm::{name}"), format!("#include \"gemm/{file}\""), threads)
        .library(&SOURCES)
        .library(&quant::SOURCES)
}

/// The C++ name of `format`.
pub(super) fn format_name(format: BlockFormat) -> String {
    format!("ww::gemm::Format<{}>", quant::Coding::Blocks(format).cpp_arguments())
}

kernel_params! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct WeightLayout {
        notes_offset: usize,
        global_scale_offset: usize,
        matrices: u32,
        rows: u32,
        depth: u32,
    }
}

kernel_params! {
    #[derive(Clone, Copy)]
    pub(super) struct Weight<'a> {
        bytes: Slice<'a>,
        layout: WeightLayout,
    }
}

kernel_params! {
    #[derive(Clone, Copy, Debug, Default)]
    pub(super) struct Strides {
        batch: usize,
        row: usize,
        column: usize,
    }
}

kernel_params! {
    #[derive(Clone, Copy, Default)]
    pub(super) struct Matrix<'a> {
        items: Option<Slice<'a>>,
        strides: Strides,
        is_wide: u32,
    }
}

kernel_params! {
    pub(super) struct MatrixMut<'a> {
        items: SliceMut<'a>,
        strides: Strides,
        is_wide: u32,
    }
}

kernel_params! {
    pub(super) struct Output<'a> {
        d: MatrixMut<'a>,
        c: Matrix<'a>,
        bias: Matrix<'a>,
        alpha: f32,
        beta: f32,
        is_paired: u32,
    }
}

kernel_params! {
    pub(super) struct Problem<'a> {
        a: Slice<'a>,
        a_strides: Strides,
        weight: Weight<'a>,
        output: Output<'a>,
        offsets: Option<Slice<'a, Dyn>>,
        fault: FaultFlag,
        offset_words: u32,
        batches: u32,
        rows: u32,
    }
}

kernel_params! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Cuts {
        panels: u32,
        block_strips: u32,
        parts: u32,
        part_tiles: u32,
    }
}
