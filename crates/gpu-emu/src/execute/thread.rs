//! One GPU thread, and the calls that its kernel makes to the scheduler.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use corosensei::{Coroutine, Yielder};

use super::Launch;
use super::stacks::LaneStack;
use crate::abi::{Effect, Exchange, Meeting, Position, Scheduler};

/// A thread gives way after this many atomics, in case it spins without `pause`.
const ATOMICS_IN_A_TURN: u32 = 64;

/// When interleaving, one in this many atomics is a switch point. Those on shared memory are many,
/// and no other block sees them.
const GLOBAL_SWITCH_ODDS: u32 = 2;
const SHARED_SWITCH_ODDS: u32 = 16;

pub(crate) static SCHEDULER: Scheduler = Scheduler { position, meet, pause, after_atomic, report };

pub(super) type Fiber = Coroutine<*const Exchange, Stop, (), LaneStack>;

/// Why a thread gave way.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Meet(Meeting, u32),
    Spin,
    Switch,
    Breach,
}

/// What the threads of a block share with their scheduler.
#[derive(Default)]
pub(super) struct Context {
    /// Present when interleaving.
    pub(super) dice: Option<RefCell<fastrand::Rng>>,
    /// Whether a thread did something that a spinning one does not.
    pub(super) made_progress: Cell<bool>,
    /// Pauses, and atomics that only looked.
    pub(super) polls: Cell<u64>,
    pub(super) breach: Cell<String>,
}

impl Context {
    /// A random number below `bound`, when interleaving.
    #[inline]
    pub(super) fn roll(&self, bound: u32) -> Option<u32> {
        self.dice.as_ref().map(|dice| dice.borrow_mut().u32(..bound))
    }
}

/// It lives on its fiber's stack.
struct Thread<'a> {
    position: Position,
    shared_bytes: usize,
    context: &'a Context,
    yielder: &'a Yielder<*const Exchange, Stop>,
    atomics: Cell<u32>,
    /// The lowest and highest address polled. A sweep keeps widening this; a spin does not.
    polled: Cell<(usize, usize)>,
}

thread_local! {
    static RUNNING: Cell<*const Thread<'static>> = const { Cell::new(ptr::null()) };
}

/// Makes the fiber that runs the thread at `position`.
///
/// # Safety
///
/// The launch, the context and the shared memory must live for as long as the fiber is resumed.
#[inline]
pub(super) unsafe fn spawn(
    stack: LaneStack,
    launch: &Launch,
    context: &Context,
    position: Position,
) -> Fiber {
    let body = move |yielder: &Yielder<_, _>, _| {
        let thread = Thread {
            position,
            shared_bytes: launch.kernel.shape.shared_bytes as usize,
            context,
            yielder,
            atomics: Cell::new(0),
            polled: Cell::new((usize::MAX, 0)),
        };
        RUNNING.set(ptr::from_ref(&thread).cast());
        // SAFETY: whoever made the launch vouched for running its kernel with these parameters.
        unsafe { (launch.kernel.entry)(launch.params.as_ptr().cast()) };
    };
    // SAFETY: the caller keeps alive what the body borrows.
    unsafe { Fiber::with_stack_unchecked(stack, body) }
}

impl Thread<'_> {
    /// # Safety
    ///
    /// Only a kernel's calls may use this, and only until they return.
    #[inline]
    unsafe fn running<'a>() -> &'a Thread<'a> {
        // SAFETY: a fiber points this at its own thread whenever it starts or resumes.
        unsafe { &*RUNNING.get().cast() }
    }

    #[inline]
    fn stop(&self, reason: Stop) -> *const Exchange {
        let exchange = self.yielder.suspend(reason);
        RUNNING.set(ptr::from_ref(self).cast());
        exchange
    }

    #[inline]
    fn count_poll(&self) {
        self.context.polls.set(self.context.polls.get() + 1);
    }

    #[inline]
    fn after_atomic(&self, address: usize, effect: Effect) {
        let (lowest, highest) = self.polled.get();
        let mut reason = Stop::Switch;
        match effect {
            Effect::Polled if (lowest..=highest).contains(&address) => {
                self.count_poll();
                reason = Stop::Spin;
            }
            Effect::Polled => {
                self.polled.set((lowest.min(address), highest.max(address)));
                self.context.made_progress.set(true);
            }
            Effect::Wrote => self.context.made_progress.set(true),
            Effect::LeftAlone => {}
        }

        self.atomics.set(self.atomics.get().wrapping_add(1));
        let shared_offset = address.wrapping_sub(self.position.shared_memory as usize);
        let is_shared = shared_offset < self.shared_bytes;
        let odds = if is_shared { SHARED_SWITCH_ODDS } else { GLOBAL_SWITCH_ODDS };
        if self.atomics.get().is_multiple_of(ATOMICS_IN_A_TURN)
            || self.context.roll(odds) == Some(0)
        {
            self.stop(reason);
        }
    }
}

unsafe extern "C" fn position() -> *const Position {
    // SAFETY: a kernel is calling.
    &unsafe { Thread::running() }.position
}

unsafe extern "C" fn meet(meeting: Meeting, word: u32) -> *const Exchange {
    // SAFETY: a kernel is calling.
    unsafe { Thread::running() }.stop(Stop::Meet(meeting, word))
}

unsafe extern "C" fn pause() {
    // SAFETY: a kernel is calling.
    let thread = unsafe { Thread::running() };
    thread.count_poll();
    thread.stop(Stop::Spin);
}

unsafe extern "C" fn after_atomic(word: *const c_void, effect: Effect) {
    // SAFETY: a kernel is calling.
    unsafe { Thread::running() }.after_atomic(word as usize, effect);
}

/// The fiber is never resumed after this.
unsafe extern "C" fn report(breach: *const c_char) {
    // SAFETY: a kernel is calling, with a C string.
    let (thread, breach) = unsafe { (Thread::running(), CStr::from_ptr(breach)) };
    thread.context.breach.set(breach.to_string_lossy().into_owned());
    thread.stop(Stop::Breach);
}
