//! Drives the emulator through the `Driver` trait. Each planted bug stands beside its correct twin.
#![expect(clippy::undocumented_unsafe_blocks, reason = "the emulator checks every call made here")]

mod rig;
mod vocabulary;
