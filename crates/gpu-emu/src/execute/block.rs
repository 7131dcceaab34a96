//! A resident block: its waves, its barrier and its shared memory.

use std::cell::RefCell;
use std::rc::Rc;

use super::Launch;
use super::thread::Context;
use super::watchdog::{Watch, Watchdog};
use super::wave::{Wave, WaveState, cannot_complete};
use crate::abi::{Meeting, Position, Shape};
use crate::guarded::Guarded;

/// How a block's step ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Working,
    Spinning,
    Finished,
}

/// A place for one block after another.
pub(super) struct Block<'a> {
    launch: &'a Launch,
    index: u32,
    waves: Vec<Wave>,
    next_wave: usize,
    /// Fibers point to it, so it must not move with the block.
    context: Rc<Context>,
    shared: Guarded,
    watch: Watch<'a>,
}

impl<'a> Block<'a> {
    /// Starts block `index`. With `dice`, its waves and lanes run in random order.
    pub(super) fn new(
        launch: &'a Launch,
        index: u32,
        watchdog: &'a Watchdog,
        dice: Option<fastrand::Rng>,
    ) -> Result<Self, String> {
        let Shape { wave_size, block_threads, shared_bytes, .. } = launch.kernel.shape;
        let waves =
            (0..block_threads / wave_size).map(|wave| Wave::new(wave * wave_size, wave_size));
        let mut block = Self {
            launch,
            index,
            waves: waves.collect::<Result<_, _>>()?,
            next_wave: 0,
            context: Rc::new(Context { dice: dice.map(RefCell::new), ..Context::default() }),
            shared: Guarded::new(shared_bytes as usize, 0).ok_or("the host is out of memory")?,
            watch: watchdog.watch(),
        };
        block.start(index);
        Ok(block)
    }

    /// Starts block `index` in the place of the one that has finished.
    pub(super) fn start(&mut self, index: u32) {
        (self.index, self.next_wave) = (index, 0);
        self.shared.poison();
        let position = Position {
            thread_index: 0,
            block_index: index,
            block_count: self.launch.blocks,
            shared_memory: self.shared.start(),
        };
        for wave in &mut self.waves {
            // SAFETY: only this block runs the wave, and it holds all three at fixed addresses.
            unsafe { wave.start(self.launch, &self.context, position) };
        }
    }

    /// Runs one wave until it gives way.
    pub(super) fn step(&mut self) -> Result<Step, String> {
        self.run_wave().map_err(|cause| format!("block {}, {cause}", self.index))
    }

    fn run_wave(&mut self) -> Result<Step, String> {
        let count = self.waves.len();
        let rolled = self.context.roll(u32::MAX).map(|roll| roll as usize % count);
        let first = rolled.unwrap_or(self.next_wave);
        let Some(chosen) = (first..count).chain(0..first).find(|&wave| self.waves[wave].can_run())
        else {
            return self.pass_barrier_or_finish();
        };
        self.next_wave = chosen + 1;
        let wave = &mut self.waves[chosen];
        wave.run(&self.context)?;
        if wave.state != WaveState::Spinning {
            return Ok(Step::Working);
        }
        if self.watch.sees_deadlock(self.context.made_progress.take(), self.context.polls.take()) {
            return Err(format!(
                "thread {}: it spins for ever, as does every resident block; a block may wait \
                 only for blocks that have started",
                wave.first_ready_thread()
            ));
        }
        Ok(Step::Spinning)
    }

    fn pass_barrier_or_finish(&mut self) -> Result<Step, String> {
        let first_in =
            |state| Some(self.waves.iter().find(|wave| wave.state == state)?.first_thread);
        match (first_in(WaveState::AtBlockBarrier), first_in(WaveState::Finished)) {
            (Some(waiter), Some(absent)) => {
                Err(cannot_complete(Meeting::BlockBarrier, waiter, absent, None))
            }
            (Some(_), None) => {
                self.waves.iter_mut().for_each(Wave::release);
                self.next_wave = 0;
                Ok(Step::Working)
            }
            (None, _) => {
                self.shared.check().map_err(|write| format!("in shared memory: {write}"))?;
                Ok(Step::Finished)
            }
        }
    }
}
