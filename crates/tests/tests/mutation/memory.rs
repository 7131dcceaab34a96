//! An allocator that counts what each thread holds.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// A larger request is counted, but refused for the machine's sake.
const MOST_GRANTED: usize = 1 << 30;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// The bytes gained since [`peak_of`] began, and the most that they were.
    static HELD: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

// SAFETY: every block is the system's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (held, peak) = HELD.get();
        let held = held.saturating_add(layout.size());
        HELD.set((held, peak.max(held)));
        if layout.size() > MOST_GRANTED {
            return std::ptr::null_mut();
        }
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (held, peak) = HELD.get();
        HELD.set((held.saturating_sub(layout.size()), peak));
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Runs `work`, and also gives the most bytes that it held or asked for on this thread.
pub(crate) fn peak_of<R>(work: impl FnOnce() -> R) -> (R, usize) {
    HELD.set((0, 0));
    (work(), HELD.get().1)
}

#[test]
fn a_request_counts_even_if_it_is_refused() {
    let reserve = |bytes| std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes);
    assert_eq!(peak_of(|| reserve(100).and(reserve(70)).is_ok()), (true, 100));
    assert_eq!(peak_of(|| reserve(1 << 40).is_ok()), (false, 1 << 40));
}
