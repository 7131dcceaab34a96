//! The safe devices, streams, buffers, graphs and kernels of warpwave.
