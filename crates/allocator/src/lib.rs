//! The caching, stream-ordered GPU memory allocator of warpwave.
