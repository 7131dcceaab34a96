//! What [`select`](crate::select) keeps.
//!
//! Comparisons are those of Rust and IEEE 754: -0 equals +0, and a NaN passes only [`ne`].

use std::marker::PhantomData;

use gpu_core::{Dyn, Item};
use runtime::{AsSlice, Slice};

/// A test of items of type `T`.
#[derive(Clone, Copy, Debug)]
pub struct Predicate<'a, T>(pub(crate) Test<'a>, PhantomData<fn(T)>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Test<'a> {
    Flags(Slice<'a>),
    /// Keeps an item if comparing it with `operand` has one of the `accepted` outcomes.
    Compare {
        operand: Dyn,
        accepted: u32,
    },
}

// The outcomes of a comparison, as in `select.cu`.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

fn compare<T: Item>(operand: T, accepted: u32) -> Predicate<'static, T> {
    Predicate(Test::Compare { operand: operand.into(), accepted }, PhantomData)
}

/// Keeps the items whose flag is not zero. `flags` has a byte for each item.
pub fn flags<T: Item, Flag: Item>(flags: &impl AsSlice<Flag>) -> Predicate<'_, T> {
    Predicate(Test::Flags(flags.as_slice().erase()), PhantomData)
}

/// Keeps the items less than `operand`.
pub fn lt<T: Item>(operand: T) -> Predicate<'static, T> {
    compare(operand, LESS)
}

/// Keeps the items less than or equal to `operand`.
pub fn le<T: Item>(operand: T) -> Predicate<'static, T> {
    compare(operand, LESS | EQUAL)
}

/// Keeps the items greater than `operand`.
pub fn gt<T: Item>(operand: T) -> Predicate<'static, T> {
    compare(operand, GREATER)
}

/// Keeps the items greater than or equal to `operand`.
pub fn ge<T: Item>(operand: T) -> Predicate<'static, T> {
    compare(operand, GREATER | EQUAL)
}

/// Keeps the items equal to `operand`.
pub fn eq<T: Item>(operand: T) -> Predicate<'static, T> {
    compare(operand, EQUAL)
}

/// Keeps the items not equal to `operand`.
pub fn ne<T: Item>(operand: T) -> Predicate<'static, T> {
    compare(operand, LESS | GREATER | UNORDERED)
}
