//! The merge sort, for comparators, segments and few items: blocks sort tiles, and passes merge them.
//!
//! `plan.cuh` tells how segments are shared out. A sort without segments is one of a single row.

mod plan;

use gpu_core::{DType, Result, Work};
use runtime::{Kernel, Slice, SliceMut, kernel_params};

use self::plan::{Lodging, LodgingParam, Plan, PlanParam, Sizes};
use super::route::Column;
use crate::function::{Functor, Packed};
use crate::kernels::{self, Template, moved_as};
use crate::order::is_natural_order;
use crate::segments::SegmentsParam;
use crate::tuning::merge_sort::{
    BLIND_ROUNDS, CLASSIFY, CUT, Load, TAKE_IN_ORDER, most_few_items, tuning,
};

kernel_params! {
    struct ClassifyParams<'a> {
        plan: PlanParam<'a>,
    }
}

kernel_params! {
    struct FirstSortParams<'a> {
        plan: PlanParam<'a>,
        less: Packed,
        takes_long: u32,
        keys_in: Option<Slice<'a>>,
        values_in: Option<Slice<'a>>,
        keys: LodgingParam<'a>,
        values: LodgingParam<'a>,
    }
}

kernel_params! {
    struct CutParams<'a> {
        plan: PlanParam<'a>,
        less: Packed,
        keys: LodgingParam<'a>,
        pass: u32,
        cuts: SliceMut<'a, u64>,
    }
}

kernel_params! {
    struct PassParams<'a> {
        plan: PlanParam<'a>,
        less: Packed,
        keys: LodgingParam<'a>,
        values: LodgingParam<'a>,
        pass: u32,
        cuts: Slice<'a, u64>,
    }
}

kernel_params! {
    struct RefillParams<'a> {
        plan: PlanParam<'a>,
        keys_in: Slice<'a>,
        keys: LodgingParam<'a>,
        indices: LodgingParam<'a>,
        pass: u32,
    }
}

/// Sorts each of `segments` by `less`.
///
/// # Safety
///
/// `keys` must start from `unsorted`, which is not empty, and for which `less` and `segments` were
/// made. Both columns must have its stream and capacity, and one type each. Keys may be dropped only
/// for indices.
pub(super) unsafe fn run(
    unsorted: Slice<'_>,
    segments: SegmentsParam<'_>,
    less: &Functor,
    keys: Column<'_>,
    values: Option<Column<'_>>,
) -> Result<()> {
    let (stream, value_dtype) = (unsorted.stream(), values.as_ref().map(Column::dtype));
    let len = unsorted.capacity();
    let load = Load {
        key_bytes: unsorted.dtype().container_bytes(),
        value_bytes: value_dtype.map_or(0, DType::container_bytes),
        makes_indices: matches!(values, Some(Column::Indices(_))),
        has_bins: is_natural_order(less),
        is_few: len <= most_few_items(stream.device().info()),
        has_one_round: (2..=2 * stream.device().info().multiprocessors as usize)
            .contains(&segments.capacity(len)),
        lone_len: (segments.are_rows() && segments.capacity(len) == 1).then_some(len),
        longest_len: segments.longest(len),
        mean_len: len / segments.capacity(len).max(1),
        are_rows: segments.are_rows(),
    };
    let tuning = tuning(stream.device().info(), load);
    let sizes = Sizes::new(&tuning, segments, len);
    if sizes.segments == 0 {
        return Ok(());
    }

    let (tile, ways) = (tuning.tile, 1 << tuning.pass_rounds);
    let plan = format!("ww::SortPlan<{}, {}>", tile.items, sizes.levels);
    let planned = |name| Template::new(name).arg(&*plan);
    let ordered = |name| planned(name).arg(less.item).arg(less);
    let moving = |name| ordered(name).arg(moved_as(value_dtype));
    // SAFETY: the caller vouches for the columns, and `Sizes` gives the lists that the kernels
    // expect. All of them see one length: no graph can run in between.
    let ((sort_tiny, classify, sort_tiles), cut, merge) = unsafe {
        let sort_tiny = sizes.has_tiny.then(|| {
            let name = moving("ww::SortTiny").arg(tuning.tiny.items).arg(load.makes_indices);
            kernels::load_early(stream, "sort/merging/tiny.cu", name, tuning.tiny)
        });
        let has_tiles = sizes.short_tiles + sizes.long_tiles > 0;
        let classify = (has_tiles && !sizes.are_rows && !sizes.are_few).then(|| {
            let name = planned("ww::ClassifySegments");
            kernels::load_early(stream, "sort/merging/classify.cu", name, CLASSIFY)
        });
        let sort_tiles = has_tiles.then(|| {
            let name = moving("ww::SortTiles").arg(tile.items).arg(load.makes_indices);
            let name = name.arg(load.has_bins);
            kernels::load_early(stream, "sort/merging/tiles.cu", name, tile)
        });
        let cut = (sizes.passes > 0 && !load.is_few).then(|| {
            let name = ordered("ww::CutRuns").arg(tuning.piece_len).arg(ways);
            kernels::load_early(stream, "sort/merging/cut.cu", name, CUT)
        });
        let merge = (sizes.passes > 0).then(|| -> Result<Kernel<PassParams<'static>>> {
            let (file, name) = if load.is_few {
                let searches = tuning.searches(sizes.usual_rounds);
                ("sort/merging/search.cu", moving("ww::SearchRuns").arg(searches))
            } else {
                let name = moving("ww::MergeRuns").arg(tuning.piece_len).arg(ways);
                ("sort/merging/pass.cu", name.arg(tuning.pass.items))
            };
            kernels::load_early(stream, file, name, tuning.pass)
        });
        let first = (sort_tiny.transpose()?, classify.transpose()?, sort_tiles.transpose()?);
        (first, cut.transpose()?, merge.transpose()?)
    };

    let mut keys = Lodging::new(keys, sizes.passes)?;
    let refill = (sizes.passes > 1 && !keys.has_home()).then(|| {
        let name = planned("ww::RefillKeys").arg(moved_as(Some(unsorted.dtype())));
        let name = name.arg(moved_as(value_dtype)).arg(TAKE_IN_ORDER.items);
        // SAFETY: as above, and only keys that are dropped for indices have no home.
        unsafe { kernels::load_early(stream, "sort/merging/refill.cu", name, TAKE_IN_ORDER) }
    });
    let refill = refill.transpose()?;
    let values = values.map(|values| Lodging::new(values, sizes.passes)).transpose()?;
    let mut values = values.unwrap_or_default();
    // SAFETY: the launches below are as it asks.
    let mut plan = unsafe { Plan::new(unsorted, segments, &sizes, [&keys, &values]) }?;
    let pieces = sizes.long_tiles * (tile.tile_len() / tuning.piece_len) as usize;
    let mut cuts = stream.alloc(if cut.is_some() { pieces * ways as usize } else { 0 })?;

    let less = less.arguments;
    stream.uninterrupted(|| {
        let mut sort = |kernel: &Option<Kernel<FirstSortParams<'static>>>,
                        plan: &mut Plan<'_>,
                        takes_long,
                        work: Work| {
            let Some(kernel) = kernel.as_ref().filter(|_| work.tile_count() > 0) else {
                return Ok(());
            };
            let (keys_in, values_in) = (keys.input, values.input);
            let (plan, keys, values) = (plan.param(), keys.param(), values.param());
            let params =
                FirstSortParams { plan, less, takes_long, keys_in, values_in, keys, values };
            kernel.launch(stream, work, params)
        };
        let tiny_blocks = sizes.segments.div_ceil(tuning.tiny.threads as usize);
        sort(&sort_tiny, &mut plan, 0, Work::tiles(tiny_blocks as u64))?;
        if let Some(classify) = classify {
            let work = sizes.work(CLASSIFY, CLASSIFY.tiles(sizes.segments), 1);
            classify.launch(stream, work, ClassifyParams { plan: plan.param() })?;
        }
        sort(&sort_tiles, &mut plan, 0, sizes.work(tile, sizes.short_tiles, BLIND_ROUNDS))?;
        if sizes.spread == 0 {
            sort(&sort_tiles, &mut plan, 1, sizes.work(tile, sizes.long_tiles, 1))?;
        }

        let Some(merge) = merge else { return Ok(()) };
        let rounds = if load.is_few { BLIND_ROUNDS } else { 1 };
        for pass in 0..sizes.passes {
            if let Some(cut) = &cut {
                let work = sizes.work(CUT, CUT.tiles(cuts.capacity()), BLIND_ROUNDS);
                let (plan, keys, cuts) = (plan.param(), keys.param(), cuts.as_slice_mut());
                cut.launch(stream, work, CutParams { plan, less, keys, pass, cuts })?;
            }
            let params = {
                let (plan, keys, values) = (plan.param(), keys.param(), values.param());
                PassParams { plan, less, keys, values, pass, cuts: cuts.as_slice() }
            };
            merge.launch(stream, sizes.work(tuning.pass, pieces, rounds), params)?;
            if let Some(refill) = refill.as_ref().filter(|_| pass + 1 < sizes.passes) {
                let work = sizes.work(TAKE_IN_ORDER, sizes.long_tiles, BLIND_ROUNDS);
                let (plan, keys, indices) = (plan.param(), keys.param(), values.param());
                let params = RefillParams { plan, keys_in: unsorted, keys, indices, pass };
                refill.launch(stream, work, params)?;
            }
        }
        Ok(())
    })
}
