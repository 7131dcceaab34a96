//! Reductions and scans of rows. See `rows.cuh`.

use gpu_core::{DType, Result, Work};
use runtime::{AsSliceMut, Slice, SliceMut, kernel_params};

use super::SegmentsParam;
use super::reduce::{Goal, Operands};
use crate::fold::{BoundFold, FoldParam};
use crate::index::IndexSliceMut;
use crate::kernels::{self, Template};
use crate::tuning::Shape;
use crate::tuning::segments::{self as tuning, vector_len};

const FILE: &str = "segments/rows.cu";

kernel_params! {
    /// `ww::Rows`.
    #[derive(Clone, Copy)]
    struct RowsParam {
        row_len: usize,
        part_len: usize,
        parts: u32,
        team_bits: u32,
    }
}

kernel_params! {
    struct ReduceParams<'a> {
        operands: Operands<'a>,
        rows: RowsParam,
        totals: SliceMut<'a, u8>,
        is_second_launch: u32,
    }
}

kernel_params! {
    struct ScanParams<'a> {
        input: Slice<'a>,
        output: SliceMut<'a>,
        fold: FoldParam,
        is_exclusive: u32,
        rows: RowsParam,
        totals: Slice<'a, u8>,
    }
}

/// How the rows of an input are shared out.
#[derive(Clone, Copy)]
struct Rows {
    count: usize,
    param: RowsParam,
}

impl Rows {
    /// A lane takes `lane_items` in a turn. Rows are cut into parts if they give a multiprocessor
    /// fewer than `enough_waves`.
    fn new(input: Slice<'_>, row_len: usize, lane_items: u32, enough_waves: u32) -> Self {
        let (device, count) = (input.stream().device().info(), input.capacity() / row_len);
        let wave_size = device.target.wave_size as usize;
        let team = row_len.div_ceil(lane_items as usize).min(wave_size).next_power_of_two();
        let turn_len = team * lane_items as usize;
        let parts = tuning::row_parts(device, count, row_len, turn_len, enough_waves);
        let part_len = row_len.div_ceil(parts as usize).next_multiple_of(turn_len);
        let parts = u32::try_from(row_len.div_ceil(part_len)).unwrap_or(parts);
        Self { count, param: RowsParam { row_len, part_len, parts, team_bits: team.ilog2() } }
    }

    /// The totals that pass from the first launch to the second.
    fn totals(self) -> usize {
        if self.param.parts > 1 { self.count * self.param.parts as usize } else { 0 }
    }

    /// A team for each of `parts` of each row.
    fn work(self, shape: Shape, parts: u32) -> Work {
        Work::items(self.count as u64 * u64::from(parts), shape.threads >> self.param.team_bits)
    }
}

fn reduce_name(goal: &Goal, shape: Shape) -> Template {
    Template::new("ww::ReduceRows").arg(goal.template.clone()).arg(shape.items).arg(goal.commutes)
}

/// # Safety
///
/// The operands must have the goal's types, and outputs for all of their rows.
pub(super) unsafe fn reduce(goal: &Goal, mut operands: Operands<'_>) -> Result<()> {
    let (input, item) = (operands.input, operands.input.dtype());
    let (stream, shape) = (input.stream(), tuning::rows(item.container_bytes(), goal.total_bytes));
    let lane_items = shape.items * vector_len(item.container_bytes());
    let rows = Rows::new(input, operands.segments.row_len, lane_items, tuning::REDUCING_WAVES);
    // SAFETY: the caller vouches for the operands, and there is a total for each part.
    let kernel = unsafe { kernels::load_early(stream, FILE, reduce_name(goal, shape), shape) }?;
    let mut totals = stream.alloc(rows.totals() * goal.total_bytes as usize)?;
    let second = (rows.totals() > 0).then_some((1, 1));
    stream.uninterrupted(|| {
        [(0, rows.param.parts)].into_iter().chain(second).try_for_each(
            |(is_second_launch, parts)| {
                let (operands, totals) = (operands.reborrow(), totals.as_slice_mut());
                let params = ReduceParams { operands, rows: rows.param, totals, is_second_launch };
                kernel.launch(stream, rows.work(shape, parts), params)
            },
        )
    })
}

/// # Safety
///
/// The slices must have the fold's types and one capacity, and `segments` must be their rows.
pub(super) unsafe fn scan(
    input: Slice<'_>,
    fold: &BoundFold,
    is_exclusive: bool,
    segments: SegmentsParam<'_>,
    mut output: SliceMut<'_>,
) -> Result<()> {
    let (stream, goal) = (input.stream(), Goal::combining(fold));
    let [item, result] = [input.dtype(), output.dtype()].map(DType::container_bytes);
    let shape = tuning::rows(item, goal.total_bytes);
    let lane_items = shape.items * vector_len(item).min(vector_len(result));
    let rows = Rows::new(input, segments.row_len, lane_items, tuning::SCANNING_WAVES);
    let name = Template::new("ww::ScanRows").arg(fold.template.clone()).arg(shape.items);
    // SAFETY: the caller vouches for the slices, and there is a total for each part. The reduction
    // of rows in parts writes nothing else in its first launch.
    let (reduce, scan) = unsafe {
        let reduce = || kernels::load_early(stream, FILE, reduce_name(&goal, shape), shape);
        (
            (rows.totals() > 0).then(reduce).transpose()?,
            kernels::load_early(stream, FILE, name, shape)?,
        )
    };
    let mut totals = stream.alloc(rows.totals() * goal.total_bytes as usize)?;
    let (work, rows, fold) = (rows.work(shape, rows.param.parts), rows.param, fold.param);
    stream.uninterrupted(|| {
        if let Some(reduce) = reduce {
            let (values, indices) = (output.as_slice_mut(), IndexSliceMut::default());
            let operands = Operands { input, segments, fold, values, indices, count: None };
            let totals = totals.as_slice_mut();
            reduce.launch(
                stream,
                work,
                ReduceParams { operands, rows, totals, is_second_launch: 0 },
            )?;
        }
        let (is_exclusive, totals) = (is_exclusive.into(), totals.as_slice());
        scan.launch(stream, work, ScanParams { input, output, fold, is_exclusive, rows, totals })
    })
}
