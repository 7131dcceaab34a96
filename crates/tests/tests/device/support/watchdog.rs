//! Makes a test fail, and say where it stood, instead of hanging.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Far longer than any step takes, also with a cold kernel cache on a crowded machine.
const PATIENCE: Duration = Duration::from_secs(180);

/// Where the threads of a [`watched`] test say what they are about to do.
#[derive(Debug, Default)]
pub(crate) struct Progress(Mutex<Notes>);

#[derive(Clone, Debug, Default)]
struct Notes {
    count: u64,
    latest: BTreeMap<usize, String>,
}

impl Progress {
    /// Replaces the note of the thread with this number.
    pub(crate) fn note(&self, thread: usize, step: String) {
        let mut notes = self.0.lock().unwrap();
        notes.count += 1;
        notes.latest.insert(thread, step);
    }

    fn notes(&self) -> Notes {
        self.0.lock().unwrap().clone()
    }
}

/// Runs `test`, and panics if that goes three minutes without a note. A panic of the test's own is
/// passed on, after the last notes are printed.
pub(crate) fn watched<R: Send + 'static>(test: impl FnOnce(&Progress) -> R + Send + 'static) -> R {
    watched_with(PATIENCE, test)
}

fn watched_with<R: Send + 'static>(
    patience: Duration,
    test: impl FnOnce(&Progress) -> R + Send + 'static,
) -> R {
    let progress = Arc::new(Progress::default());
    let (running, ended) = mpsc::channel::<()>();
    // It is not scoped, as a thread that hangs cannot be joined.
    let runner = thread::spawn({
        let progress = progress.clone();
        move || {
            let _running = running;
            test(&progress)
        }
    });
    let mut seen = 0;
    while ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
        let Notes { count, latest } = progress.notes();
        assert!(count > seen, "no progress in {patience:?}; the threads stand at {latest:#?}");
        seen = count;
    }
    runner.join().unwrap_or_else(|panic| {
        eprintln!("the threads stood at {:#?}", progress.notes().latest);
        resume_unwind(panic)
    })
}

#[test]
#[should_panic(expected = "no progress")]
fn a_test_that_hangs_fails() {
    watched_with::<()>(Duration::from_millis(10), |progress| {
        progress.note(0, "waiting".into());
        loop {
            thread::park();
        }
    });
}

#[test]
#[should_panic(expected = "its own")]
fn a_test_that_fails_fails() {
    watched::<()>(|_| panic!("its own"));
}
