//! The cached blocks of one class, and how they pass from stream to stream.
//!
//! A freed block lies in its stream's [`Bin`]. When it is wanted elsewhere it joins a [`Batch`]
//! behind an event, and when that completes it is idle. Its stream can take it back at any stage.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use gpu_core::{DevicePtr, Driver, RawStream, Result};

use crate::capture::Permit;
use crate::fence::Fence;

/// The blocks that were freed on one stream, with no event recorded since.
#[derive(Default)]
struct Bin {
    blocks: Vec<DevicePtr>,
    /// How many blocks left for other streams and have not been missed yet.
    given_away: usize,
    /// How many blocks the stream has shown that it needs, and does not offer to others.
    keep: usize,
    /// How many blocks that it asked for are in use, on whichever stream.
    lent: usize,
}

/// Blocks whose work ends before one event.
pub(crate) struct Batch {
    pub(crate) fence: Fence,
    pub(crate) blocks: Vec<DevicePtr>,
    /// The stream that may take them without waiting, unless it was retired.
    owner: Option<RawStream>,
}

/// All cached blocks of one class.
#[derive(Default)]
pub(crate) struct Shelf {
    /// The key of a bin with blocks is a live stream: see [`put`](Self::put).
    bins: HashMap<RawStream, Bin>,
    /// Oldest first.
    batches: Vec<Batch>,
    /// Blocks that no work uses.
    idle: Vec<DevicePtr>,
    /// How many blocks of the class are in use.
    lent: usize,
}

impl Shelf {
    /// Counts a block that `borrower` asked for as in use.
    pub(crate) fn lend(&mut self, borrower: RawStream) {
        self.lent += 1;
        self.bins.entry(borrower).or_default().lent += 1;
    }

    /// Caches a block that was lent to `borrower`, and whose last work is queued on `stream`.
    ///
    /// # Safety
    ///
    /// `stream` must stay live until it is [retired](Self::retire) or the shelf is dropped.
    pub(crate) unsafe fn put(&mut self, block: DevicePtr, borrower: RawStream, stream: RawStream) {
        self.lent -= 1;
        // The borrower may have been retired, and its handle reused.
        if let Some(bin) = self.bins.get_mut(&borrower) {
            bin.lent = bin.lent.saturating_sub(1);
        }
        self.bins.entry(stream).or_default().blocks.push(block);
    }

    /// A block that was freed on `stream`. It makes no driver call.
    pub(crate) fn take_own(&mut self, stream: RawStream) -> Option<DevicePtr> {
        let bin = self.bins.get_mut(&stream)?;
        let block = bin.blocks.pop().or_else(|| {
            let own = self.batches.iter_mut().filter(|batch| batch.owner == Some(stream));
            own.rev().find_map(|batch| batch.blocks.pop())
        });
        if block.is_none() && bin.given_away > 0 {
            bin.given_away -= 1;
            // No stream needs more than it has in use at once. Without that limit, streams that
            // pass buffers back and forth would keep ever more.
            if bin.keep <= bin.lent {
                bin.keep += 1;
            }
        }
        block
    }

    /// A block that no work uses. Without a permit, only one that is known to be so already.
    pub(crate) fn take_idle(
        &mut self,
        driver: &Arc<dyn Driver>,
        permit: Option<&Permit<'_>>,
    ) -> Option<DevicePtr> {
        if let Some(permit) = permit {
            // Both happen also when a block is at hand. The next request could otherwise have to
            // grow the cache, as events take time to complete and it may get no permit.
            if let Err(error) = self.fence_bins(driver, |bin| bin.keep) {
                log::warn!("cannot pass cached memory to another stream: {error}");
            }
            self.poll(permit);
        }
        self.idle.pop()
    }

    /// Forgets `stream`, and puts its blocks behind an event. On failure they are dropped from the
    /// shelf, since nothing can tell when their work ends, and `strand` is called for each.
    pub(crate) fn retire(
        &mut self,
        driver: &Arc<dyn Driver>,
        stream: RawStream,
        mut strand: impl FnMut(),
    ) {
        let Some(Bin { blocks, .. }) = self.bins.remove(&stream) else { return };
        for batch in &mut self.batches {
            batch.owner.take_if(|owner| *owner == stream);
        }
        if blocks.is_empty() {
            return;
        }
        // SAFETY: the stream's bin had blocks, so it is live.
        match unsafe { Fence::record(driver, stream) } {
            Ok(fence) => self.batches.push(Batch { fence, blocks, owner: None }),
            Err(error) => {
                log::error!("the cached memory of a retired stream is lost: {error}");
                blocks.iter().for_each(|_| strand());
            }
        }
    }

    /// Puts every block that is not idle behind an event.
    pub(crate) fn fence_all(&mut self, driver: &Arc<dyn Driver>) -> Result<()> {
        self.fence_bins(driver, |_| 0)
    }

    /// Removes the blocks whose work has run.
    pub(crate) fn remove_idle(&mut self, permit: &Permit<'_>) -> Vec<DevicePtr> {
        self.poll(permit);
        mem::take(&mut self.idle)
    }

    /// Removes the batches, to be waited for.
    pub(crate) fn remove_batches(&mut self) -> Vec<Batch> {
        mem::take(&mut self.batches)
    }

    /// Takes a removed batch back. Its stream may have been retired in between.
    pub(crate) fn restore(&mut self, batch: Batch) {
        self.batches.push(Batch { owner: None, ..batch });
    }

    /// Whether no block of the class is here or in use.
    pub(crate) fn is_unused(&self) -> bool {
        self.lent == 0
            && self.idle.is_empty()
            && self.batches.is_empty()
            && self.bins.values().all(|bin| bin.blocks.is_empty())
    }

    /// Makes a batch of all but `keep` blocks of each bin. A bin that fails stays as it was.
    fn fence_bins(&mut self, driver: &Arc<dyn Driver>, keep: fn(&Bin) -> usize) -> Result<()> {
        self.batches.retain(|batch| !batch.blocks.is_empty());
        let mut outcome = Ok(());
        for (&stream, bin) in self.bins.iter_mut().filter(|(_, bin)| bin.blocks.len() > keep(bin)) {
            // SAFETY: the stream's bin has blocks, so it is live.
            let recorded = unsafe { Fence::record(driver, stream) }.map(|fence| {
                let blocks = bin.blocks.split_off(keep(bin));
                self.batches.push(Batch { fence, blocks, owner: Some(stream) });
            });
            outcome = outcome.and(recorded);
        }
        outcome
    }

    /// Makes the blocks of complete batches idle.
    fn poll(&mut self, permit: &Permit<'_>) {
        // A stream's events complete in order, so one that has not answers for the later ones.
        let mut busy = Vec::new();
        self.batches.retain_mut(|batch| {
            if batch.owner.is_some_and(|owner| busy.contains(&owner)) {
                return true;
            }
            if !batch.fence.is_complete(permit) {
                busy.extend(batch.owner);
                return true;
            }
            if let Some(bin) = batch.owner.and_then(|owner| self.bins.get_mut(&owner)) {
                bin.given_away += batch.blocks.len();
            }
            self.idle.append(&mut batch.blocks);
            false
        });
    }
}
