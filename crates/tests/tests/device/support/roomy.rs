//! The device for a test that needs gigabytes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use warpwave::{DeviceConfig, Stream, open_with};

use super::chosen;

/// A stream with plain device memory, which no other large test uses meanwhile.
pub(crate) struct Roomy {
    pub(crate) stream: Stream,
    _turn: MutexGuard<'static, ()>,
}

impl Roomy {
    /// Without `bytes` free, it fails with words by which xtask knows that the test could not run.
    pub(crate) fn new(bytes: usize) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut config = DeviceConfig::from_env().unwrap();
        config.allocator.all_managed = false;
        let device = open_with(&chosen().info().id, config).unwrap();
        let (needed, free) = (bytes as u64 >> 20, device.memory_info().unwrap().free >> 20);
        assert!(
            needed <= free,
            "{device} has too little memory for this test: it needs {needed} MiB, and {free} are free"
        );
        Self { stream: device.stream().unwrap(), _turn: turn }
    }
}
