//! Every test that needs a device, in one binary. The modules mirror the library's.
//!
//! A body marked `#[apply(every_device)]` runs on each emulator profile and, as the ignored case
//! `on_chosen`, on the device that `WARPWAVE_TEST_DEVICE` names. Tests that end in `_on_gpu` are too
//! large for an emulator. `cargo xtask test --device D` runs the ignored ones on `D`.

#![allow(clippy::cast_possible_truncation, reason = "test data is made by cutting bits off")]

#[macro_use]
mod support;

mod abuse;
mod auto_traits;
mod discovery;
mod linking;
mod prims;
mod runtime;
mod smoke;
mod tensor;
mod vocabulary;
