//! The merge sort, for comparators and segments: blocks sort tiles, and passes merge them.
//!
//! `plan.cuh` tells how segments are shared out. A sort without segments is one of a single row.

use gpu_core::{DType, MemoryKind, Result, Work};
use runtime::{Buffer, Kernel, Slice, SliceMut, kernel_params};

use super::route::Column;
use crate::function::{Functor, Packed};
use crate::kernels::{self, Template, moved_as};
use crate::segments::SegmentsParam;
use crate::tuning::merge_sort::{BLIND_ROUNDS, CLASSIFY, shapes};
use crate::tuning::{MERGE_PARTITION, Shape};

// The sizes of `LongTile` and `MergePiece`.
const TILE_WORDS: usize = 3;
const PIECE_WORDS: usize = 5;

kernel_params! {
    struct PlanParam<'a> {
        items: Slice<'a>,
        segments: SegmentsParam<'a>,
        most_segments: usize,
        counts: SliceMut<'a, u64>,
        short_list: SliceMut<'a, u64>,
        long_list: SliceMut<'a, u64>,
    }
}

kernel_params! {
    struct LodgingParam<'a> {
        home: Option<SliceMut<'a>>,
        away: Option<SliceMut<'a>>,
        is_dropped: u32,
    }
}

kernel_params! {
    struct ClassifyParams<'a> {
        plan: PlanParam<'a>,
    }
}

kernel_params! {
    struct TilesParams<'a> {
        plan: PlanParam<'a>,
        less: Packed,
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
        pieces: SliceMut<'a, u64>,
    }
}

kernel_params! {
    struct MergeParams<'a> {
        less: Packed,
        keys: LodgingParam<'a>,
        values: LodgingParam<'a>,
        pieces: Slice<'a, u64>,
    }
}

/// Sorts each of `segments` by `less`.
///
/// # Safety
///
/// `keys` must start from `unsorted`, which is not empty, and for which `less` and `segments` were
/// made. Both columns must have its stream and capacity, and one type each.
pub(super) unsafe fn run(
    unsorted: Slice<'_>,
    segments: SegmentsParam<'_>,
    less: &Functor,
    keys: Column<'_>,
    values: Option<Column<'_>>,
) -> Result<()> {
    let (stream, value_dtype) = (unsorted.stream(), values.as_ref().map(Column::dtype));
    let key_bytes = unsorted.dtype().container_bytes();
    let value_bytes = value_dtype.map_or(0, DType::container_bytes);
    let (tile, piece) = shapes(stream.device().target(), key_bytes, value_bytes);
    let sizes = Sizes::new(tile, segments, unsorted.capacity());
    if sizes.segments == 0 {
        return Ok(());
    }

    let plan = format!("ww::SortPlan<{}, {}>", tile.items, sizes.levels);
    let planned = |name| Template::new(name).arg(&*plan);
    let ordered = |template: Template| template.arg(less.item).arg(less);
    let value = moved_as(value_dtype);
    // SAFETY: the caller vouches for the columns, and `Sizes` gives the lists that the kernels
    // expect. All of them see one length: no graph can run in between.
    let (classify, sort_tiles, pass_kernels) = unsafe {
        let name = planned("ww::ClassifySegments");
        let classify = (!sizes.are_rows)
            .then(|| kernels::load(stream, "sort/merging/classify.cu", name, CLASSIFY));
        let name = ordered(planned("ww::SortTiles")).arg(&*value).arg(tile.items);
        let sort_tiles = kernels::load(stream, "sort/merging/tiles.cu", name, tile)?;
        let pass_kernels = (sizes.passes > 0).then(|| -> Result<(Kernel<_>, Kernel<_>)> {
            let name = ordered(planned("ww::CutRuns")).arg(piece.tile_len());
            let cut = kernels::load(stream, "sort/merging/pass.cu", name, MERGE_PARTITION)?;
            let name = ordered(Template::new("ww::MergeRuns")).arg(&*value).arg(piece.items);
            Ok((cut, kernels::load(stream, "sort/merging/pass.cu", name, piece)?))
        });
        (classify.transpose()?, sort_tiles, pass_kernels.transpose()?)
    };

    let mut plan = Plan::new(unsorted, segments, &sizes)?;
    let mut keys = Lodging::new(keys, sizes.passes)?;
    let values = values.map(|values| Lodging::new(values, sizes.passes)).transpose()?;
    let mut values = values.unwrap_or_default();
    let piece_count = sizes.long_tiles * (tile.tile_len() / piece.tile_len()) as usize;
    let mut pieces = stream.alloc(piece_count.min(1) + piece_count * PIECE_WORDS)?;

    let less = less.arguments;
    stream.uninterrupted(|| {
        if let Some(classify) = classify {
            let params = ClassifyParams { plan: plan.param() };
            classify.launch(stream, CLASSIFY.work(sizes.segments), params)?;
        }
        let params = TilesParams {
            plan: plan.param(),
            less,
            keys_in: keys.input,
            values_in: values.input,
            keys: keys.param(),
            values: values.param(),
        };
        sort_tiles.launch(stream, sizes.work(tile, sizes.tiles), params)?;

        let Some((cut, merge)) = pass_kernels else { return Ok(()) };
        for pass in 0..sizes.passes {
            let (plan, cuts) = (plan.param(), pieces.as_slice_mut());
            let params = CutParams { plan, less, keys: keys.param(), pass, pieces: cuts };
            cut.launch(stream, MERGE_PARTITION.work(piece_count), params)?;
            let (keys, values) = (keys.param(), values.param());
            let params = MergeParams { less, keys, values, pieces: pieces.as_slice() };
            merge.launch(stream, sizes.work(piece, piece_count), params)?;
        }
        Ok(())
    })
}

/// The most work that segments can give, unless they overlap.
struct Sizes {
    are_rows: bool,
    segments: usize,
    /// The merge levels of a whole tile.
    levels: u32,
    /// The entries of all classes of short segments.
    short_entries: usize,
    /// The tiles of long segments.
    long_tiles: usize,
    /// Those, and the tiles that short segments share.
    tiles: usize,
    passes: u32,
}

impl Sizes {
    fn new(tile: Shape, segments: SegmentsParam<'_>, len: usize) -> Self {
        let (count, longest) = (segments.capacity(len), segments.longest(len));
        let (items, threads, levels) =
            (tile.items as usize, tile.threads as usize, tile.threads.ilog2());
        let passes = tile.tiles(longest).next_power_of_two().ilog2();
        let (short_entries, long_tiles, tiles) = match (segments.are_rows(), passes) {
            (true, 0) => {
                let row_threads = longest.div_ceil(items).next_power_of_two();
                (0, 0, count.div_ceil(threads / row_threads))
            }
            (true, _) => (0, count * tile.tiles(longest), count * tile.tiles(longest)),
            (false, _) => {
                // As `SortPlan::class_room`.
                let rooms = (0..levels).map(|lower| (len / items) >> lower).chain([len]);
                let whole_tiles = len / tile.tile_len() as usize;
                let long_tiles = if passes == 0 { 0 } else { whole_tiles + whole_tiles.min(count) };
                let tiles = 2 * whole_tiles + count.div_ceil(threads) + levels as usize;
                (rooms.map(|room| room.min(count)).sum(), long_tiles, tiles)
            }
        };
        let are_rows = segments.are_rows();
        Self { are_rows, segments: count, levels, short_entries, long_tiles, tiles, passes }
    }

    fn work(&self, shape: Shape, tiles: usize) -> Work {
        let work = Work::tiles(tiles as u64);
        if self.are_rows {
            return work;
        }
        work.per_multiprocessor(BLIND_ROUNDS * shape.resident_blocks)
    }
}

/// The segments, with the memory in which the device lists them.
struct Plan<'a> {
    items: Slice<'a>,
    segments: SegmentsParam<'a>,
    counts: Buffer<u64>,
    short_list: Buffer<u64>,
    long_list: Buffer<u64>,
}

impl<'a> Plan<'a> {
    fn new(items: Slice<'a>, segments: SegmentsParam<'a>, sizes: &Sizes) -> Result<Self> {
        let stream = items.stream();
        // A count for each class, the long tiles, and the most passes.
        let (counts, long_tiles) =
            if sizes.are_rows { (0, 0) } else { (sizes.levels as usize + 3, sizes.long_tiles) };
        Ok(Self {
            items,
            segments,
            short_list: stream.alloc(sizes.short_entries)?,
            long_list: stream.alloc(long_tiles * TILE_WORDS)?,
            counts: stream.zeros(counts)?,
        })
    }

    fn param(&mut self) -> PlanParam<'_> {
        PlanParam {
            items: self.items,
            segments: self.segments,
            most_segments: self.segments.capacity(self.items.capacity()),
            counts: self.counts.as_slice_mut(),
            short_list: self.short_list.as_slice_mut(),
            long_list: self.long_list.as_slice_mut(),
        }
    }
}

/// A column with its scratch. The default stands for absent values.
#[derive(Default)]
struct Lodging<'a> {
    input: Option<Slice<'a>>,
    output: Option<SliceMut<'a>>,
    /// Stands in for the output of dropped keys.
    spare_home: Option<Buffer>,
    away: Option<Buffer>,
}

impl<'a> Lodging<'a> {
    fn new(column: Column<'a>, passes: u32) -> Result<Self> {
        let (model, is_dropped) = (column.model(), matches!(column, Column::Dropped(_)));
        let scratch =
            || Buffer::new(model.stream(), model.dtype(), model.capacity(), MemoryKind::Device);
        let away = (passes > 0).then(scratch).transpose()?;
        let spare_home = (passes > 1 && is_dropped).then(scratch).transpose()?;
        let (input, output) = match column {
            // SAFETY: only the tiles' sort reads the input, and each block reads before it writes.
            Column::InPlace(home) => (Some(unsafe { home.alias() }), Some(home)),
            Column::Moved(input, output) => (Some(input), Some(output)),
            Column::Dropped(input) => (Some(input), None),
            Column::Indices(output) => (None, Some(output)),
        };
        Ok(Self { input, output, spare_home, away })
    }

    fn param(&mut self) -> LodgingParam<'_> {
        let is_dropped = self.output.is_none().into();
        let output = self.output.as_mut().map(runtime::AsSliceMut::as_slice_mut);
        let home = output.or(self.spare_home.as_mut().map(Buffer::as_slice_mut));
        LodgingParam { home, away: self.away.as_mut().map(Buffer::as_slice_mut), is_dropped }
    }
}
