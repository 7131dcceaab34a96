//! A test double for ROCm. It never ships. One step puts it in ROCm's place:
//!
//! ```sh
//! export ROCM_PATH="$(cargo run --quiet --package hip-double)"
//! ```
//!
//! The HIP backend then loads it as `libamdhip64` and `libhiprtc`. It compiles the real HIP prelude
//! over `builtins.cuh` with the host's compiler (GCC 12, Clang 15 or later), and runs launches in
//! the emulator. `HIP_DOUBLE_SETTINGS` passes settings to that, such as `seed=7`.
//!
//! | Device | Architecture | Wave | Multiprocessors |
//! |---|---|---|---|
//! | `hip:0` | `gfx90a:sramecc+:xnack+` | 64 | 4 |
//! | `hip:1` | `gfx1036` | 32 | 1 |
//!
//! It answers as HIP does, and as the strictest release where they differ. What HIP leaves
//! undefined, it refuses with a line on standard error. It shows that the backend keeps these
//! rules, and nothing about AMD's hardware, memory model or code generation.

mod capture;
mod device;
mod graph;
mod hiprtc;
mod memory;
mod module;
#[cfg(test)]
mod rules;
mod status;
mod stream;
