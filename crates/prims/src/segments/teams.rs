//! The launches of a reduction over offsets or ranges. See `reduce.cu`.

use gpu_core::{Result, Work};
use runtime::{AsSliceMut, SliceMut, kernel_params};

use super::reduce::{Goal, Operands};
use crate::kernels::{self, Template};
use crate::tuning::segments::{self as tuning, Teams};

const FILE: &str = "segments/reduce.cu";

kernel_params! {
    /// `ww::Backlog`.
    struct BacklogParam<'a> {
        sizes: SliceMut<'a, u64>,
        entries: SliceMut<'a, u64>,
        longest_kept: usize,
        arrivals: SliceMut<'a, u32>,
    }
}

impl BacklogParam<'_> {
    /// The size of a `ww::Listed`.
    const ENTRY_WORDS: usize = 2;

    fn reborrow(&mut self) -> BacklogParam<'_> {
        BacklogParam {
            sizes: self.sizes.as_slice_mut(),
            entries: self.entries.as_slice_mut(),
            longest_kept: self.longest_kept,
            arrivals: self.arrivals.as_slice_mut(),
        }
    }
}

kernel_params! {
    struct ByTeamsParams<'a> {
        operands: Operands<'a>,
        team_bits: u32,
        longest_for_lanes: u32,
        backlog: BacklogParam<'a>,
    }
}

kernel_params! {
    struct OfBacklogParams<'a> {
        backlog: BacklogParam<'a>,
        least_share: u32,
        parts: SliceMut<'a, u8>,
        operands: Operands<'a>,
    }
}

/// # Safety
///
/// The operands must have the goal's types, and outputs for all of their segments.
pub(super) unsafe fn reduce(goal: &Goal, mut operands: Operands<'_>) -> Result<()> {
    let (input, segments) = (operands.input, operands.segments);
    let (stream, len) = (input.stream(), input.capacity());
    let (device, item_bytes) = (stream.device().info(), input.dtype().container_bytes());
    let shape = tuning::reduce(item_bytes, goal.total_bytes);
    let count = segments.capacity(len);
    let teams = Teams::new(device, shape, item_bytes, len, count);
    let Teams { longest_for_lanes, longest_kept, least_share, .. } = teams;
    let has_backlog = len > longest_kept;
    let name =
        |name| Template::new(name).arg(goal.template.clone()).arg(shape.items).arg(goal.commutes);
    // SAFETY: the caller vouches for the operands, the scratch fits the blocks and the shares, and
    // both launches find the same offsets.
    let (by_teams, of_backlog) = unsafe {
        let by_teams = kernels::load_early(stream, FILE, name("ww::ReduceByTeams"), shape)?;
        let of_backlog = || kernels::load_early(stream, FILE, name("ww::ReduceBacklog"), shape);
        (by_teams, has_backlog.then(of_backlog).transpose()?)
    };

    let work = Work::tiles(teams.blocks.into());
    // Only ranges overlap without a fault.
    let most_items = if segments.ends.is_some() { len.saturating_mul(count) } else { len };
    let (lists, shares) = if has_backlog {
        let shares = most_items.div_ceil(least_share as usize).min(teams.most_shares);
        (by_teams.blocks(work) as usize, shares)
    } else {
        (0, 0)
    };
    let mut words =
        stream.alloc(lists * (1 + shape.threads as usize * BacklogParam::ENTRY_WORDS))?;
    let mut arrivals = stream.alloc(shares)?;
    let mut parts = stream.alloc(2 * shares * goal.total_bytes as usize)?;
    let (sizes, entries) = words.as_slice_mut().split_at(lists)?;
    let mut backlog =
        BacklogParam { sizes, entries, longest_kept, arrivals: arrivals.as_slice_mut() };

    stream.uninterrupted(|| {
        let params = ByTeamsParams {
            operands: operands.reborrow(),
            team_bits: teams.threads.ilog2(),
            longest_for_lanes,
            backlog: backlog.reborrow(),
        };
        by_teams.launch(stream, work, params)?;
        let Some(of_backlog) = of_backlog else { return Ok(()) };
        let work = Work::items(shares as u64, shape.threads / device.target.wave_size);
        let parts = parts.as_slice_mut();
        of_backlog.launch(stream, work, OfBacklogParams { backlog, least_share, parts, operands })
    })
}
