//! The allocator against a model driver whose work runs only when a test says so.

mod capture;
mod driver;
mod faults;
mod limits;
mod machine;
mod managed;
mod random;
mod reuse;
mod rig;
mod threads;
