//! Drives the emulator through the `Driver` trait. Each planted bug stands beside its correct twin.
#![expect(clippy::undocumented_unsafe_blocks, reason = "the emulator checks every call made here")]

mod compiler;
mod config;
mod interleaving;
mod memory_bugs;
mod progress_bugs;
mod refusals;
mod rig;
mod streams;
mod vocabulary;
