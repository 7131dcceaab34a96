//! The device-wide sort, reduce, scan, select and merge of warpwave.
