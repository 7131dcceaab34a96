//! What a release must survive.

mod faults;
mod hostile;
mod sanitizers;
mod threads;
