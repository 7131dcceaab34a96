//! The warpwave backend that runs GPU kernels on the CPU.
