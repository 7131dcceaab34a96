//! Which kernel does a product, and how the work is cut. All numbers were measured on an H200.

use gpu_core::{Capability, DeviceInfo, Target};

use super::kernels::{Cuts, WeightLayout};
use super::layout::{TILE_DEPTH, tile_bytes};
use crate::BlockFormat;

/// The matrix kernels count the bytes of a task's strips in 32 bits.
const MOST_MATRIX_DEPTH: u32 = 1 << 23;
const MOST_STRIPS: u32 = 16;
const MOST_STAGES: u32 = 32;
const FEEDING_WAVES: u32 = 4;
/// The shared memory that is not for stages.
const GATE_BYTES: u32 = 1024;
const MOST_PARTS: u32 = 8;
const LEAST_PART_TILES: u32 = 8;
/// The waves of a block's two multiplying teams.
const TEAM_WAVES: u32 = 8;
/// The rows of a task, the strips of a wave, and the cycles that they take for a tile of MXFP4.
const TEAM_SHAPES: [(u32, u32, u64); 7] = [
    (128, 2, 1080),
    (128, 1, 600),
    (64, 2, 820),
    (64, 1, 470),
    (32, 2, 640),
    (32, 1, 420),
    (16, 2, 600),
];
/// The bytes of one row of activations under a tile.
const ROW_BYTES: u32 = 2 * TILE_DEPTH;

/// What a choice may depend on, beside the device and the format.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub(super) batches: u32,
    pub(super) rows: u32,
    pub(super) weight: WeightLayout,
    pub(super) has_experts: bool,
}

impl Sizes {
    /// The tiles of `rows` rows, however the experts share the rows.
    pub(super) fn most_row_tiles(&self, rows: u32) -> u64 {
        if !self.has_experts {
            return u64::from(self.batches) * u64::from(self.rows.div_ceil(rows));
        }
        let busy = self.busy_experts();
        u64::from(busy + (self.rows - busy) / rows)
    }

    /// Those with at most `parts` parts, none of them empty.
    pub(super) fn cuts(&self, block_strips: u32, parts: u32) -> Cuts {
        let tiles = self.weight.strip_tiles().max(1);
        let (panels, part_tiles) =
            (self.weight.strips().div_ceil(block_strips), tiles.div_ceil(parts));
        Cuts { panels, block_strips, parts: tiles.div_ceil(part_tiles), part_tiles }
    }

    fn busy_experts(&self) -> u32 {
        self.weight.matrices.min(self.rows)
    }

    /// The rows that meet one matrix. An expert can well have half as many again as the mean.
    fn group_rows(&self) -> u32 {
        if !self.has_experts {
            return self.rows;
        }
        let mean = self.rows.div_ceil(self.busy_experts());
        (mean + mean / 2).min(self.rows)
    }
}

/// A kernel, with its template arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Engine {
    Portable,
    Wave { wave_strips: u32, groups: u32, splits: u32, stages: u32 },
    Team { wave_strips: u32, stages: u32 },
}

impl Engine {
    pub(super) fn has_matrix_kernel(target: &Target, weight: &WeightLayout) -> bool {
        target.capabilities.has(Capability::WaveMatrix)
            && (1..=MOST_MATRIX_DEPTH).contains(&weight.depth)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) engine: Engine,
    /// Of a task.
    pub(super) rows: u32,
    pub(super) threads: u32,
    pub(super) cuts: Cuts,
}

impl Plan {
    pub(super) fn new(device: &DeviceInfo, format: BlockFormat, sizes: &Sizes) -> Self {
        let planner = Planner { device, sizes, tile_bytes: tile_bytes(format) };
        let has_teams = device.target.capabilities.has(Capability::TeamMatrix);
        if !Engine::has_matrix_kernel(&device.target, &sizes.weight) {
            return planner.portable();
        }
        let rows = sizes.group_rows().next_power_of_two();
        // Waves that split K empty their ring after each task, and have few registers for sums.
        let splits_well = match rows {
            ..=16 => !has_teams || planner.rounds(rows, MOST_STRIPS) <= 2,
            32 => planner.rounds(rows, 4) == 1,
            _ => false,
        };
        if splits_well {
            planner.split_waves(rows.max(8))
        } else if has_teams {
            planner.teams(rows.clamp(16, 128))
        } else {
            planner.whole_waves(rows.min(64))
        }
    }
}

struct Planner<'a> {
    device: &'a DeviceInfo,
    sizes: &'a Sizes,
    tile_bytes: u32,
}

impl Planner<'_> {
    fn tasks(&self, rows: u32, block_strips: u32) -> u64 {
        let panels = self.sizes.weight.strips().div_ceil(block_strips);
        self.sizes.most_row_tiles(rows).saturating_mul(panels.into())
    }

    /// The tasks of the busiest multiprocessor.
    fn rounds(&self, rows: u32, block_strips: u32) -> u64 {
        self.tasks(rows, block_strips).div_ceil(self.device.multiprocessors.max(1).into())
    }

    /// Cuts K into as many parts as give each multiprocessor at most `blocks` tasks.
    fn filling_cuts(&self, rows: u32, block_strips: u32, blocks: u32) -> Cuts {
        let room = u64::from(blocks * self.device.multiprocessors) / self.tasks(rows, block_strips);
        let most = (self.sizes.weight.strip_tiles() / LEAST_PART_TILES).min(MOST_PARTS);
        self.sizes.cuts(block_strips, u32::try_from(room).unwrap_or(most).min(most).max(1))
    }

    /// The stages that fit into shared memory.
    fn stages(&self, rows: u32, strips: u32) -> u32 {
        let stage_bytes = rows * ROW_BYTES + (strips * self.tile_bytes).next_multiple_of(128);
        ((self.device.target.max_shared_bytes - GATE_BYTES) / stage_bytes).min(MOST_STAGES)
    }

    fn portable(&self) -> Plan {
        let (rows, strips) = (64, 8);
        let cuts = self.filling_cuts(rows, strips, 2);
        Plan { engine: Engine::Portable, rows, threads: 32 * strips, cuts }
    }

    /// For few rows: each multiprocessor gets the same share of the strips, and its waves split K.
    fn split_waves(&self, rows: u32) -> Plan {
        let is_enough = |&strips: &u32| self.rounds(rows, strips) == self.rounds(rows, MOST_STRIPS);
        let strips = (1..MOST_STRIPS).find(is_enough).unwrap_or(MOST_STRIPS);
        let groups = match strips {
            ..=4 => 1,
            5..=14 => 2,
            _ => 4,
        };
        let wave_strips = strips.div_ceil(groups);
        let fitting = self.stages(rows, groups * wave_strips);
        // A wave reads one of its stages while the other fills.
        let splits = (1 << (fitting / 2).ilog2()).min(16 / groups).min(8);
        let stages = if groups == 1 { fitting / splits * splits } else { 2 * splits };
        let engine = Engine::Wave { wave_strips, groups, splits, stages };
        // One wave keeps the copy engine busy with large stages, and more only get in the way.
        let has_engine = self.device.target.capabilities.has(Capability::TeamMatrix);
        let feeding_waves =
            if has_engine { (16 / strips).min(FEEDING_WAVES) } else { FEEDING_WAVES };
        let threads = 32 * (groups * splits + feeding_waves);
        Plan { engine, rows, threads, cuts: self.sizes.cuts(strips, 1) }
    }

    fn whole_waves(&self, rows: u32) -> Plan {
        let (wave_strips, groups) = (2, MOST_STRIPS / 2);
        let stages = self.stages(rows, MOST_STRIPS).min(8);
        Plan {
            engine: Engine::Wave { wave_strips, groups, splits: 1, stages },
            rows,
            threads: 32 * (groups + FEEDING_WAVES),
            cuts: self.filling_cuts(rows, MOST_STRIPS, 1),
        }
    }

    /// The quickest of the shapes with `rows` rows or half as many.
    fn teams(&self, rows: u32) -> Plan {
        let most_parts = (self.sizes.weight.strip_tiles() / LEAST_PART_TILES).clamp(1, MOST_PARTS);
        let shapes = TEAM_SHAPES.iter().filter(|shape| shape.0 == rows || shape.0 == rows / 2);
        let choices = shapes.flat_map(|&shape| (1..=most_parts).map(move |parts| (shape, parts)));
        let cuts = |wave_strips, parts| self.sizes.cuts(TEAM_WAVES * wave_strips, parts);
        let ((rows, wave_strips, _), parts) = choices
            .min_by_key(|&((rows, wave_strips, tile_cycles), parts)| {
                self.team_cycles(rows, cuts(wave_strips, parts), tile_cycles)
            })
            .unwrap_or((TEAM_SHAPES[0], 1));
        let cuts = cuts(wave_strips, parts);
        let engine =
            Engine::Team { wave_strips, stages: self.stages(rows, cuts.block_strips).min(16) };
        Plan { engine, rows, threads: 32 * (TEAM_WAVES + FEEDING_WAVES), cuts }
    }

    fn team_cycles(&self, rows: u32, cuts: Cuts, tile_cycles: u64) -> u64 {
        const COMBINE_CYCLES: u64 = 3000;
        /// The sums that are written and read again in a cycle.
        const COMBINED_SUMS: u64 = 300;
        let (sizes, parts) = (self.sizes, u64::from(cuts.parts));
        let tasks = self.tasks(rows, cuts.block_strips).saturating_mul(parts);
        let rounds = tasks.div_ceil(self.device.multiprocessors.max(1).into());
        // Starting a task, and storing its sums.
        let task_cycles = u64::from(1000 + rows * cuts.block_strips * 3 / 2);
        let product = rounds.saturating_mul(task_cycles + u64::from(cuts.part_tiles) * tile_cycles);
        let results =
            u64::from(sizes.batches) * u64::from(sizes.rows) * u64::from(sizes.weight.rows);
        let combine = if parts > 1 { COMBINE_CYCLES + results / COMBINED_SUMS * parts } else { 0 };
        product.saturating_add(combine)
    }
}
