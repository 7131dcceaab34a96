//! The crate's kernel source, and the way from a template's name to a loaded kernel.

use std::fmt::Write;

use gpu_core::{DType, KernelSpec, Library, Result, library};
use runtime::{Kernel, Params, Stream};

use crate::function::Functor;
use crate::tuning::Shape;

static SOURCES: Library = library!("prims" in "src":
    "fold.cuh", "function.cuh", "index.cuh", "map.cu", "merge.cu", "op.cuh", "order.cuh",
    "permute.cu", "scan.cu",
    "block/batches.cuh", "block/bin_sort.cuh", "block/clear.cu", "block/digit_sort.cuh",
    "block/heads.cuh", "block/lookback.cuh", "block/merge.cuh", "block/merge_path.cuh",
    "block/pack.cuh", "block/rank.cuh", "block/scan.cuh", "block/sort.cuh", "block/stage.cuh",
    "block/phases.cuh", "block/ticket.cuh", "block/tile.cuh",
    "by_key/reduce.cu", "by_key/runs.cuh", "by_key/scan.cu",
    "compact/compact.cu", "compact/judges.cuh", "compact/writers.cuh",
    "histogram/binner.cuh", "histogram/count.cu", "histogram/exact.cuh", "histogram/prepare.cu",
    "reduce/grid.cuh", "reduce/reduce.cu",
    "search/bounds.cu", "search/find.cu",
    "segments/copy.cu", "segments/expand.cu", "segments/folder.cuh", "segments/measure.cu",
    "segments/path.cuh", "segments/plan.cuh", "segments/reduce.cu", "segments/scan.cu",
    "segments/goals.cuh", "segments/rows.cu", "segments/rows.cuh", "segments/segments.cuh",
    "segments/backlog.cuh", "segments/team.cuh",
    "sort/counting.cu", "sort/fields.cuh", "sort/indirect.cu",
    "sort/merging/classify.cu", "sort/merging/cut.cu", "sort/merging/pass.cu",
    "sort/merging/plan.cuh", "sort/merging/refill.cu", "sort/merging/search.cu",
    "sort/merging/tiles.cu", "sort/merging/tiny.cu",
    "sort/radix/block_passes.cuh",
    "sort/radix/buckets.cuh", "sort/radix/count.cu", "sort/radix/digit_chain.cuh",
    "sort/radix/finish.cu", "sort/radix/job.cuh", "sort/radix/passes.cu", "sort/radix/plan.cuh",
    "sort/radix/sample.cuh", "sort/radix/scatter.cuh",
    "topk/board.cuh", "topk/bound.cuh", "topk/entries.cuh",
    "topk/few.cu", "topk/many.cu", "topk/plan.cuh", "topk/problem.cuh", "topk/radix_select.cuh",
    "topk/shortlist.cuh", "topk/tiny.cu",
    "topk/sieve/draw.cu", "topk/sieve/rank.cu", "topk/sieve/sieve.cuh", "topk/sieve/sift.cu",
);

/// Few kernels have a longer name.
const NAME_BYTES: usize = 192;

/// A kernel's C++ name with its template arguments, and the definitions that those need.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Template {
    /// With the arguments so far.
    name: String,
    has_arguments: bool,
    definitions: Vec<String>,
}

impl Template {
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), has_arguments: false, definitions: Vec::new() }
    }

    /// Appends a [`DType`], a [`&Functor`](Functor), another template, a number, a bool or C++ text.
    pub(crate) fn arg(mut self, argument: impl Argument) -> Self {
        if std::mem::replace(&mut self.has_arguments, true) {
            self.name.pop();
            self.name.push_str(", ");
        } else {
            // Room for the later arguments too, as every call builds the names of its kernels.
            self.name.reserve(NAME_BYTES);
            self.name.push('<');
        }
        argument.append_to(&mut self);
        self.name.push('>');
        self
    }

    /// `file`, and then each definition once.
    fn source(&self, file: &str) -> String {
        let mut source =
            ["#include \"prims/function.cuh\"\n#include \"prims/", file, "\"\n"].concat();
        for (index, definition) in self.definitions.iter().enumerate() {
            if !self.definitions[..index].contains(definition) {
                source.push_str(definition);
            }
        }
        source
    }
}

/// What can stand in a kernel's name.
pub(crate) trait Argument {
    /// Appends its text, and the definitions that it needs.
    fn append_to(self, template: &mut Template);
}

impl Argument for Template {
    fn append_to(self, template: &mut Template) {
        template.name.push_str(&self.name);
        template.definitions.extend(self.definitions);
    }
}

impl Argument for DType {
    fn append_to(self, template: &mut Template) {
        template.name.push_str(self.cpp_name());
        template.definitions.extend(self.cpp_definition());
    }
}

impl Argument for &Functor {
    fn append_to(self, template: &mut Template) {
        template.name.push_str(&self.name);
        template.definitions.extend_from_slice(&self.definitions);
    }
}

impl Argument for &str {
    fn append_to(self, template: &mut Template) {
        template.name.push_str(self);
    }
}

impl Argument for String {
    fn append_to(self, template: &mut Template) {
        template.name.push_str(&self);
    }
}

impl Argument for bool {
    fn append_to(self, template: &mut Template) {
        template.name.push_str(if self { "true" } else { "false" });
    }
}

impl Argument for u32 {
    fn append_to(self, template: &mut Template) {
        let _never_fails = write!(template.name, "{self}");
    }
}

impl From<DType> for Template {
    fn from(dtype: DType) -> Self {
        let mut template = Self::new("");
        dtype.append_to(&mut template);
        template
    }
}

impl From<String> for Template {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl From<&str> for Template {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// The kernel `name`, with its template arguments, from `file` of [`SOURCES`].
///
/// # Safety
///
/// As for [`Device::kernel`](runtime::Device::kernel). Slices are untyped here, so the launches
/// must also pass the types in `name`, and scratch of the size that the kernel expects.
pub(crate) unsafe fn load<P: Params>(
    stream: &Stream,
    file: &str,
    name: impl Into<Template>,
    shape: Shape,
) -> Result<Kernel<P>> {
    // SAFETY: passed on to the caller.
    unsafe { stream.device().kernel(&spec(file, name.into(), shape)) }
}

/// Like [`load`], for a kernel that may start while the one before it ends.
///
/// # Safety
///
/// As for [`load`], and the kernel must call `await_earlier_work` before it touches global memory.
pub(crate) unsafe fn load_early<P: Params>(
    stream: &Stream,
    file: &str,
    name: impl Into<Template>,
    shape: Shape,
) -> Result<Kernel<P>> {
    // SAFETY: passed on to the caller.
    unsafe { stream.device().kernel(&spec(file, name.into(), shape).starts_early()) }
}

/// What [`load`] loads.
pub(crate) fn spec(file: &str, template: Template, shape: Shape) -> KernelSpec {
    let source = template.source(file);
    KernelSpec::new(template.name, source, shape.threads)
        .library(&SOURCES)
        .resident_blocks(shape.resident_blocks)
}

/// The C++ type as which a kernel moves items that it does not read, or stands in for absent ones.
/// It depends on the size alone, and needs no definition.
pub(crate) fn moved_as(dtype: Option<DType>) -> String {
    let Some(dtype) = dtype else { return "ww::Nothing".into() };
    match dtype.unsigned() {
        Some(unsigned) => unsigned.cpp_name().into(),
        None => format!("ww::AlignedWords<{}>", dtype.container_bytes()),
    }
}
