//! Tables of the objects that a driver has handed out.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpu_core::{Error, Result};
use parking_lot::Mutex;

/// A number above zero that the process has not had before.
pub(crate) fn unique_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// No handle comes twice, so a stale one, or one of another table, is always refused.
pub(crate) struct Handles<T> {
    noun: &'static str,
    live: Mutex<HashMap<usize, T>>,
}

impl<T: Clone> Handles<T> {
    pub(crate) fn new(noun: &'static str) -> Self {
        Self { noun, live: Mutex::default() }
    }

    pub(crate) fn insert(&self, object: T) -> usize {
        let handle = unique_number();
        self.live.lock().insert(handle, object);
        handle
    }

    pub(crate) fn get(&self, handle: usize) -> Result<T> {
        self.live.lock().get(&handle).cloned().ok_or_else(|| self.stale(handle))
    }

    pub(crate) fn remove(&self, handle: usize) -> Result<T> {
        self.live.lock().remove(&handle).ok_or_else(|| self.stale(handle))
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.live.lock().values().cloned().collect()
    }

    fn stale(&self, handle: usize) -> Error {
        Error::Invalid(format!("{} {handle} was destroyed, or is not of this device", self.noun))
    }
}
