//! Runs many resident blocks on one OS thread, in an order that a seed fixes.

use std::ops::Range;

use fastrand::Rng;

use super::Launch;
use super::block::{Block, Step};
use super::watchdog::Watchdog;

/// Enough small blocks for a look-back to pass more than a wave of 64, and 16 of the largest.
const MAX_RESIDENT_BLOCKS: u32 = 96;
const MAX_RESIDENT_THREADS: u32 = 16 << 10;

/// While no block lags, one starts to after one in this many turns.
const LAG_ODDS: u32 = 16;

/// The longest lag, in turns for each resident block. It ends a wait that looks like work.
const MAX_LAG_TURNS: u32 = 512;

/// A spinning block takes one in this many of its turns, which leaves the time to those that work.
const SPINNER_ODDS: u32 = 8;

struct Resident<'a> {
    block: Block<'a>,
    last_step: Step,
}

/// A block that is set aside for some turns, or until all others spin.
struct Laggard<'a> {
    resident: Resident<'a>,
    until_turn: u64,
}

pub(super) fn run(launch: &Launch, seed: u64) -> Result<(), String> {
    let shape = launch.kernel.shape;
    let places =
        (MAX_RESIDENT_THREADS / shape.block_threads).min(MAX_RESIDENT_BLOCKS).min(launch.blocks);
    let waves = shape.block_threads / shape.wave_size;
    let watchdog = Watchdog::new(places);
    let mut dice = Rng::with_seed(seed);
    let mut unstarted = StartOrder::new(launch.blocks, 2 * places, dice.fork());

    let mut residents = Vec::new();
    for index in unstarted.by_ref().take(places as usize) {
        let block = Block::new(launch, index, &watchdog, Some(dice.fork()))?;
        residents.push(Resident { block, last_step: Step::Working });
    }

    let mut laggard: Option<Laggard<'_>> = None;
    for turn in 0.. {
        let all_spin = || residents.iter().all(|resident| resident.last_step == Step::Spinning);
        if let Some(woken) = laggard.take_if(|lag| turn >= lag.until_turn || all_spin()) {
            residents.push(woken.resident);
        }
        let Some(place) = dice.choice(0..residents.len()) else { break };
        let resident = &mut residents[place];
        if resident.last_step == Step::Spinning && dice.u32(..SPINNER_ODDS) != 0 {
            continue;
        }
        match resident.take_turn(dice.u32(1..=waves))? {
            Step::Finished => match unstarted.next() {
                Some(index) => resident.block.start(index),
                None => drop(residents.swap_remove(place)),
            },
            Step::Working if laggard.is_none() && dice.u32(..LAG_ODDS) == 0 => {
                let until_turn = turn + u64::from(dice.u32(..MAX_LAG_TURNS * places));
                laggard = Some(Laggard { resident: residents.swap_remove(place), until_turn });
            }
            Step::Working | Step::Spinning => {}
        }
    }
    Ok(())
}

impl Resident<'_> {
    fn take_turn(&mut self, most_steps: u32) -> Result<Step, String> {
        for _ in 0..most_steps {
            self.last_step = self.block.step()?;
            if self.last_step != Step::Working {
                break;
            }
        }
        Ok(self.last_step)
    }
}

/// Every block index once, each drawn from a window of the lowest that are left.
struct StartOrder {
    window: Vec<u32>,
    rest: Range<u32>,
    dice: Rng,
}

impl StartOrder {
    fn new(blocks: u32, window_len: u32, dice: Rng) -> Self {
        let mut rest = 0..blocks;
        let window = rest.by_ref().take(window_len as usize).collect();
        Self { window, rest, dice }
    }
}

impl Iterator for StartOrder {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.window.extend(self.rest.next());
        let drawn = self.dice.choice(0..self.window.len())?;
        Some(self.window.swap_remove(drawn))
    }
}
