//! The lanes of a wave, taken from one meeting to the next with one switch each.

use corosensei::CoroutineResult;

use super::Launch;
use super::stacks::Slab;
use super::thread::{self, Context, Fiber, Stop};
use crate::abi::{Exchange, MAX_WAVE_SIZE, Meeting, Position};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaveState {
    Ready,
    /// Ready, but it last gave way because it waits for memory to change.
    Spinning,
    AtBlockBarrier,
    Finished,
}

pub(super) struct Wave {
    pub(super) state: WaveState,
    pub(super) first_thread: u32,
    size: u32,
    lanes: Vec<Fiber>,
    /// Lane masks: those that can run, and those that wait at each kind of meeting.
    ready: u64,
    waiting: [u64; Meeting::ALL.len()],
    /// Early lanes bring their words to the next meeting while late ones still read the last.
    next_meeting: Exchange,
    last_meeting: Exchange,
    stacks: Slab,
}

impl Wave {
    pub(super) fn new(first_thread: u32, size: u32) -> Result<Self, String> {
        let nothing = Exchange { nonzero_lanes: 0, words: [0; MAX_WAVE_SIZE] };
        Ok(Self {
            state: WaveState::Finished,
            first_thread,
            size,
            lanes: Vec::with_capacity(size as usize),
            ready: 0,
            waiting: [0; Meeting::ALL.len()],
            next_meeting: nothing,
            last_meeting: nothing,
            stacks: Slab::take()?,
        })
    }

    /// Puts every lane at the start of the kernel, in the block that `block` describes.
    ///
    /// # Safety
    ///
    /// The launch, the context and the shared memory must live for as long as the wave is run.
    pub(super) unsafe fn start(&mut self, launch: &Launch, context: &Context, block: Position) {
        self.discard_lanes();
        for lane in 0..self.size {
            let position = Position { thread_index: self.first_thread + lane, ..block };
            // SAFETY: the stack's last fiber is gone, and the caller keeps the rest alive.
            self.lanes.push(unsafe {
                thread::spawn(self.stacks.stack(lane as usize), launch, context, position)
            });
        }
        self.release();
    }

    pub(super) fn can_run(&self) -> bool {
        matches!(self.state, WaveState::Ready | WaveState::Spinning)
    }

    /// Ends the meeting that all lanes are at.
    pub(super) fn release(&mut self) {
        self.last_meeting = self.next_meeting;
        self.next_meeting.nonzero_lanes = 0;
        self.waiting.fill(0);
        self.ready = self.all_lanes();
        self.state = WaveState::Ready;
    }

    /// Runs until the wave ends, reaches a block barrier, or has a lane that gives way.
    pub(super) fn run(&mut self, context: &Context) -> Result<(), String> {
        loop {
            self.run_ready_lanes(context)?;
            if self.ready != 0 {
                return Ok(());
            }
            let Some(meeting) = self.meetings().next() else {
                context.made_progress.set(true);
                self.state = WaveState::Finished;
                return Ok(());
            };
            if self.waiting[meeting as usize] != self.all_lanes() {
                return Err(self.divergence(meeting));
            }
            if meeting == Meeting::BlockBarrier {
                self.state = WaveState::AtBlockBarrier;
                return Ok(());
            }
            self.release();
        }
    }

    fn run_ready_lanes(&mut self, context: &Context) -> Result<(), String> {
        // An odd stride visits every lane, as the size is a power of two.
        let first = context.roll(self.size).unwrap_or(0);
        let stride = context.roll(self.size).unwrap_or(0) | 1;
        self.state = WaveState::Ready;
        for turn in 0..self.size {
            let lane = (first + turn * stride) & (self.size - 1);
            let bit = 1 << lane;
            if self.ready & bit == 0 {
                continue;
            }
            match self.lanes[lane as usize].resume(&raw const self.last_meeting) {
                CoroutineResult::Yield(Stop::Meet(meeting, word)) => {
                    self.ready &= !bit;
                    self.waiting[meeting as usize] |= bit;
                    self.next_meeting.words[lane as usize] = word;
                    self.next_meeting.nonzero_lanes |= u64::from(word != 0) << lane;
                }
                CoroutineResult::Yield(Stop::Spin) => self.state = WaveState::Spinning,
                CoroutineResult::Yield(Stop::Switch) => {}
                CoroutineResult::Yield(Stop::Breach) => {
                    let thread = self.first_thread + lane;
                    return Err(format!("thread {thread}: {}", context.breach.take()));
                }
                CoroutineResult::Return(()) => self.ready &= !bit,
            }
        }
        Ok(())
    }

    /// The first thread that is neither waiting nor finished.
    pub(super) fn first_ready_thread(&self) -> u32 {
        self.first_thread + self.ready.trailing_zeros()
    }

    fn all_lanes(&self) -> u64 {
        u64::MAX >> (u64::BITS - self.size)
    }

    fn meetings(&self) -> impl Iterator<Item = Meeting> {
        Meeting::ALL.into_iter().filter(|&meeting| self.waiting[meeting as usize] != 0)
    }

    #[cold]
    fn divergence(&self, meeting: Meeting) -> String {
        let present = self.waiting[meeting as usize];
        let absent = present.trailing_ones();
        let elsewhere =
            self.meetings().find(|&other| self.waiting[other as usize] >> absent & 1 == 1);
        let waiter = self.first_thread + present.trailing_zeros();
        cannot_complete(meeting, waiter, self.first_thread + absent, elsewhere)
    }

    fn discard_lanes(&mut self) {
        for (lane, mut fiber) in self.lanes.drain(..).enumerate() {
            if !fiber.done() {
                self.stacks.forget_frames(lane);
            }
            // SAFETY: nothing on a fiber's stack needs dropping, and nothing else points into it.
            unsafe { fiber.force_reset() };
        }
    }
}

impl Drop for Wave {
    fn drop(&mut self) {
        self.discard_lanes();
    }
}

/// The fault of a `waiter` whose meeting the thread `absent` will never come to.
pub(super) fn cannot_complete(
    meeting: Meeting,
    waiter: u32,
    absent: u32,
    elsewhere: Option<Meeting>,
) -> String {
    let reason = match elsewhere {
        Some(other) => format!("waits at a {}", other.name()),
        None => "has left the kernel".to_owned(),
    };
    format!("thread {waiter}: a {} cannot complete, as thread {absent} {reason}", meeting.name())
}
