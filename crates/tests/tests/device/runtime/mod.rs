mod buffer;
mod foreign;
mod graph;
mod kernel;
mod kernel_cache;
mod memory;
mod stream;
