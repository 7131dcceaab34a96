//! Tests of descriptors, scalars and files, none of which needs a device.

mod blaslt;
mod blocks;
#[cfg(feature = "safetensors")]
mod files;
mod gemm;
mod reference;
mod scalars;
mod sizes;
mod stored;
mod views;

use std::fmt::{Debug, Display};

/// Asserts that `outcome` is an error whose message has all of `words`.
#[track_caller]
fn assert_refused<T: Debug, E: Display>(outcome: Result<T, E>, words: &[&str]) {
    let message = match outcome {
        Ok(value) => panic!("{value:?} was not refused"),
        Err(error) => error.to_string(),
    };
    for word in words {
        assert!(message.contains(word), "{word:?} is not in: {message}");
    }
}
