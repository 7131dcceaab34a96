//! What [`select`](crate::select) keeps.
//!
//! Comparisons are those of Rust and IEEE 754: -0 equals +0, and a NaN passes only [`ne`].

use std::borrow::Cow;
use std::marker::PhantomData;

use gpu_core::{DType, Dyn, Item, Result};
use runtime::Slice;

use crate::function::{Expression, Functor};
use crate::order::require_number;

/// A test of items of type `T`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Predicate<'a, T>(pub(crate) Test<'a>, PhantomData<fn(T)>);

#[derive(Clone, Debug)]
pub(crate) enum Test<'a> {
    Flags(Slice<'a>),
    Bits {
        mask: Slice<'a>,
        offset: usize,
    },
    /// Tests the items of another slice.
    Stencil(Slice<'a>, Box<Self>),
    /// Keeps an item if comparing it with `operand` has one of the `accepted` outcomes.
    Compare {
        operand: Dyn,
        accepted: u32,
    },
    Own(Expression),
}

impl<T: Item> Predicate<'_, T> {
    /// Keeps the items `x` for which `text` is true, by the rules of [`func`](crate::func).
    ///
    /// # Safety
    ///
    /// See [`func`](crate::func#safety).
    pub unsafe fn new(text: impl Into<Cow<'static, str>>) -> Self {
        Self(Test::Own(Expression::new(text)), PhantomData)
    }

    /// Sets the run-time argument `name`. A standard predicate uses none.
    pub fn arg(mut self, name: &str, value: impl Item) -> Self {
        let mut test = &mut self.0;
        while let Test::Stencil(_, inner) = test {
            test = inner;
        }
        if let Test::Own(expression) = test {
            expression.set(name, value.into());
        }
        self
    }
}

impl<T> From<&Self> for Predicate<'_, T> {
    fn from(predicate: &Self) -> Self {
        Self(predicate.0.clone(), PhantomData)
    }
}

impl Test<'_> {
    /// The test of an item of `dtype`, unless items are not what is tested.
    pub(crate) fn functor(&self, dtype: DType) -> Result<Option<Functor>> {
        match self {
            Self::Flags(_) | Self::Bits { .. } | Self::Stencil(..) => Ok(None),
            Self::Own(expression) => expression.predicate(dtype).map(Some),
            &Self::Compare { operand, accepted } => comparison(operand, accepted, dtype).map(Some),
        }
    }
}

/// The functor of [`Test::Compare`], for items of `dtype`. All comparisons share a kernel.
pub(crate) fn comparison(operand: Dyn, accepted: u32, dtype: DType) -> Result<Functor> {
    if ![DType::Bool, DType::U128, DType::I128].contains(&dtype) {
        require_number("the input", dtype)?;
    }
    operand.dtype().require("the predicate's operand", dtype)?;
    let mut expression = Expression::new(format!(
        "accepted & (x < operand ? {LESS} : x == operand ? {EQUAL} : \
         x > operand ? {GREATER} : {UNORDERED})"
    ));
    expression.set("operand", operand);
    expression.set("accepted", accepted.into());
    expression.predicate(dtype)
}

// The outcomes of a comparison.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

fn compare<T: Item>(operand: T, accepted: u32) -> Predicate<'static, T> {
    Predicate(Test::Compare { operand: operand.into(), accepted }, PhantomData)
}

/// Keeps the items whose flag is not zero. `flags` has a byte for each item.
pub fn flags<'a, T: Item, Flag: Item>(flags: impl Into<Slice<'a, Flag>>) -> Predicate<'a, T> {
    Predicate(Test::Flags(flags.into().erase()), PhantomData)
}

/// Keeps item `i` if bit `offset + i` of the bytes of `mask` is set. A byte's lowest bit comes first,
/// as in Arrow.
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (items, valid) = (stream.upload(&[1u32, 2, 3])?, stream.upload(&[0b0100_0000u8, 0b1])?);
/// assert_eq!(prims::select(&items, pred::bits(&valid, 6))?.to_vec()?, [1, 3]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn bits<'a, T: Item, Byte: Item>(
    mask: impl Into<Slice<'a, Byte>>,
    offset: usize,
) -> Predicate<'a, T> {
    Predicate(Test::Bits { mask: mask.into().erase(), offset }, PhantomData)
}

/// Keeps item `i` if item `i` of `stencil` passes `predicate`.
///
/// ```
/// # use warpwave::prims::{self, pred};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (ids, prices) = (stream.upload(&[1u32, 2, 3])?, stream.upload(&[9.5f32, 20.0, 4.0])?);
/// assert_eq!(prims::select(&ids, pred::on(&prices, pred::lt(10.0)))?.to_vec()?, [1, 3]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn on<'a, T: Item, S: Item>(
    stencil: impl Into<Slice<'a, S>>,
    predicate: impl Into<Predicate<'a, S>>,
) -> Predicate<'a, T> {
    Predicate(Test::Stencil(stencil.into().erase(), Box::new(predicate.into().0)), PhantomData)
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
