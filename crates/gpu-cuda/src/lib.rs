//! The CUDA backend of warpwave.
