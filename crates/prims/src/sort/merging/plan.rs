//! The memory of a merge sort: its lists of segments, and its copies of the items. See `plan.cuh`.

use gpu_core::{DType, Result, Work};
use runtime::{Buffer, Slice, SliceMut, kernel_params};

use crate::segments::SegmentsParam;
use crate::sort::route::{Column, has_room_for_spare};
use crate::tuning::Shape;
use crate::tuning::merge_sort::Tuning;

/// The size of a `LongTile`.
const TILE_WORDS: usize = 3;

/// As in `SortPlan`.
const TINY_ITEMS: usize = 32;

kernel_params! {
    pub(super) struct PlanParam<'a> {
        items: Slice<'a>,
        segments: SegmentsParam<'a>,
        most_segments: usize,
        pass_rounds: u32,
        has_few_segments: u32,
        spread: u32,
        counts: SliceMut<'a, u64>,
        short_list: SliceMut<'a, u64>,
        long_list: SliceMut<'a, u64>,
    }
}

kernel_params! {
    pub(super) struct LodgingParam<'a> {
        home: Option<SliceMut<'a>>,
        away: Option<SliceMut<'a>>,
        is_dropped: u32,
    }
}

/// The most work that segments can give, unless they overlap.
pub(super) struct Sizes {
    pub(super) are_rows: bool,
    pub(super) segments: usize,
    /// They are not rows, and so few that each gets a block.
    pub(super) are_few: bool,
    /// Unless it is 0, each of few segments gets 2^this blocks, which take the long ones too.
    pub(super) spread: u32,
    pub(super) has_tiny: bool,
    /// The merge levels of a whole tile.
    pub(super) levels: u32,
    /// The entries of all classes of short segments.
    short_entries: usize,
    /// The tiles that short segments share, or the blocks that few segments get.
    pub(super) short_tiles: usize,
    /// The tiles of long segments.
    pub(super) long_tiles: usize,
    pub(super) passes: u32,
    pub(super) pass_rounds: u32,
    /// The rounds in a pass over a segment of the mean length.
    pub(super) usual_rounds: u32,
}

impl Sizes {
    pub(super) fn new(tuning: &Tuning, segments: SegmentsParam<'_>, len: usize) -> Self {
        let (count, longest, tile) = (segments.capacity(len), segments.longest(len), tuning.tile);
        let (items, threads, levels) =
            (tile.items as usize, tile.threads as usize, tile.threads.ilog2());
        let rounds_for = |len| tile.tiles(len).next_power_of_two().ilog2();
        let rounds = rounds_for(longest);
        let (are_rows, passes) = (segments.are_rows(), rounds.div_ceil(tuning.pass_rounds));
        // Rows spread their rounds evenly over the passes.
        let pass_rounds =
            if are_rows && passes > 0 { rounds.div_ceil(passes) } else { tuning.pass_rounds };
        let are_few = !are_rows && longest > TINY_ITEMS && count <= tuning.most_few_segments;
        let can_spread = are_few && count <= tuning.most_spread_blocks.unbounded_shr(rounds);
        let spread = if can_spread { rounds } else { 0 };
        let (short_entries, short_tiles, long_tiles) = match (are_rows, passes) {
            _ if longest <= TINY_ITEMS => (0, 0, 0),
            (true, 0) => {
                let row_threads = longest.div_ceil(items).next_power_of_two();
                (0, count.div_ceil(threads / row_threads), 0)
            }
            (true, _) => (0, 0, count * tile.tiles(longest)),
            (false, _) => {
                // As `SortPlan::class_room`.
                let rooms = (0..=levels).filter(|class| items << class > TINY_ITEMS);
                let rooms = rooms.map(|class| ((2 * len / items) >> class).min(count));
                let whole_tiles = len / tile.tile_len() as usize;
                let short_tiles = 2 * whole_tiles + levels as usize + 1;
                let long_tiles = if passes == 0 { 0 } else { whole_tiles + whole_tiles.min(count) };
                // One more block lists the long ones among few segments.
                if are_few {
                    (0, (count << spread) + 1, long_tiles)
                } else {
                    (rooms.sum(), short_tiles, long_tiles)
                }
            }
        };
        Self {
            are_rows,
            segments: count,
            are_few,
            spread,
            has_tiny: !(are_rows || are_few) || longest <= TINY_ITEMS,
            levels,
            short_entries,
            short_tiles,
            long_tiles,
            passes,
            pass_rounds,
            usual_rounds: rounds_for(len / count.max(1)).min(pass_rounds),
        }
    }

    /// If only the device knows how much work there is, a launch has at most `rounds` of blocks, so
    /// that one without work ends quickly.
    pub(super) fn work(&self, shape: Shape, tiles: usize, rounds: u32) -> Work {
        let work = Work::tiles(tiles as u64);
        if self.are_rows {
            return work;
        }
        work.per_multiprocessor(rounds * shape.resident_blocks)
    }
}

/// The segments, with the memory in which the device lists them.
pub(super) struct Plan<'a> {
    items: Slice<'a>,
    segments: SegmentsParam<'a>,
    pass_rounds: u32,
    has_few_segments: bool,
    spread: u32,
    counts: Buffer<u64>,
    short_list: ShortList<'a>,
    long_list: Buffer<u64>,
}

enum ShortList<'a> {
    Own(Buffer<u64>),
    Borrowed(SliceMut<'a, u64>),
}

impl<'a> Plan<'a> {
    /// # Safety
    ///
    /// The short list may lie in the scratch of one of `columns`. They must be passed to a launch of
    /// this sort, and outlive the plan's launches, and the short segments must be sorted first.
    pub(super) unsafe fn new(
        items: Slice<'a>,
        segments: SegmentsParam<'a>,
        sizes: &Sizes,
        columns: [&Lodging<'_>; 2],
    ) -> Result<Self> {
        let (stream, entries) = (items.stream(), sizes.short_entries);
        let has_room = |away: &&Buffer| {
            let bytes = away.capacity() * away.dtype().container_bytes() as usize;
            bytes >= entries * size_of::<u64>()
        };
        let host = columns.iter().filter_map(|column| column.away.as_ref()).find(has_room);
        let short_list = match host.map(|away| away.as_slice().address()) {
            // SAFETY: only long segments use that scratch, and a buffer is aligned for any type.
            Some(address) => ShortList::Borrowed(unsafe {
                SliceMut::from_raw(stream, DType::U64, address, entries)?
            }),
            None => ShortList::Own(stream.alloc(entries)?),
        };
        // A count for each class, three more, and the tickets.
        let counts = sizes.levels as usize + 1 + 3 + 1 + sizes.passes as usize;
        let (counts, long_tiles) = if sizes.are_rows { (0, 0) } else { (counts, sizes.long_tiles) };
        Ok(Self {
            items,
            segments,
            pass_rounds: sizes.pass_rounds,
            has_few_segments: sizes.are_few,
            spread: sizes.spread,
            short_list,
            long_list: stream.alloc(long_tiles * TILE_WORDS)?,
            counts: if sizes.are_few { stream.alloc(counts) } else { stream.zeros(counts) }?,
        })
    }

    pub(super) fn param(&mut self) -> PlanParam<'_> {
        PlanParam {
            items: self.items,
            segments: self.segments,
            most_segments: self.segments.capacity(self.items.capacity()),
            pass_rounds: self.pass_rounds,
            has_few_segments: self.has_few_segments.into(),
            spread: self.spread,
            counts: self.counts.as_slice_mut(),
            short_list: match &mut self.short_list {
                ShortList::Own(list) => list.as_slice_mut(),
                ShortList::Borrowed(list) => runtime::AsSliceMut::as_slice_mut(list),
            },
            long_list: self.long_list.as_slice_mut(),
        }
    }
}

/// A column with its scratch. The default stands for absent values.
#[derive(Default)]
pub(super) struct Lodging<'a> {
    pub(super) input: Option<Slice<'a>>,
    output: Option<SliceMut<'a>>,
    /// Stands in for the output of dropped keys, if there is room.
    spare_home: Option<Buffer>,
    away: Option<Buffer>,
}

impl<'a> Lodging<'a> {
    pub(super) fn new(column: Column<'a>, passes: u32) -> Result<Self> {
        let (is_dropped, scratch) = (matches!(column, Column::Dropped(_)), || column.scratch());
        let away = (passes > 0).then(scratch).transpose()?;
        let has_spare = passes > 1 && is_dropped && has_room_for_spare(column.model());
        let spare_home = has_spare.then(scratch).transpose()?;
        let (input, output) = match column {
            // SAFETY: only the tiles' sort reads the input, and each block reads before it writes.
            Column::InPlace(home) => (Some(unsafe { home.alias() }), Some(home)),
            Column::Moved(input, output) => (Some(input), Some(output)),
            Column::Dropped(input) => (Some(input), None),
            Column::Indices(output) => (None, Some(output)),
        };
        Ok(Self { input, output, spare_home, away })
    }

    pub(super) fn has_home(&self) -> bool {
        self.output.is_some() || self.spare_home.is_some()
    }

    pub(super) fn param(&mut self) -> LodgingParam<'_> {
        let is_dropped = self.output.is_none().into();
        let output = self.output.as_mut().map(runtime::AsSliceMut::as_slice_mut);
        let home = output.or(self.spare_home.as_mut().map(Buffer::as_slice_mut));
        LodgingParam { home, away: self.away.as_mut().map(Buffer::as_slice_mut), is_dropped }
    }
}
