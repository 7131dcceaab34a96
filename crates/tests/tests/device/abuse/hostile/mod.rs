//! Hostile arguments. A call may refuse them or report them, but it must end, must not panic, and
//! must touch nothing outside its operands.

mod data;
mod operands;
mod rig;
mod segments;
mod sizes;
