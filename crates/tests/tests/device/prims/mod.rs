mod contracts;
mod fold;
mod large;
mod merge;
mod reduce;
mod scan;
mod select;
mod sort;
