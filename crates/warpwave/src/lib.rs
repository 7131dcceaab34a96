//! GPU sort, reduce, scan, select and merge from one kernel source.
