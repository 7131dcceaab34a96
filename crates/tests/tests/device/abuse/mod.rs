//! What a release must survive.

mod faults;
mod threads;
