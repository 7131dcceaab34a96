//! The operators of reductions and scans: the standard ones, and your own.

use std::borrow::Cow;
use std::marker::PhantomData;

use gpu_core::{DType, Dyn, Error, Item, Kind, Result};

pub use self::Op::{BitAnd, BitOr, BitXor, Max, Min, Product, Sum};
use crate::function::{Expression, Functor};
use crate::order::{infinity_bits, require_number};

/// A standard operator. On booleans, `Sum` and `Max` mean "or", and `Product` and `Min` mean "and".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Addition, from 0. Integers wrap. `f16` and `bf16` are added as `f32` and rounded once.
    Sum,
    /// Multiplication, from 1, with the rules of `Sum`.
    Product,
    /// The least, or NaN if there is one. The identity is +inf or the greatest integer.
    Min,
    /// The greatest, or NaN if there is one. The identity is -inf or the least integer.
    Max,
    /// The bits that are set in all integers.
    BitAnd,
    /// The bits that are set in any integer.
    BitOr,
    /// The bits that are set in an odd number of integers.
    BitXor,
}

/// An associative operator with an identity: an [`Op`], or your own. Calls take either, and a
/// reference too.
#[derive(Clone, Debug)]
#[must_use]
pub struct Operator<T>(pub(crate) AnyOperator, PhantomData<fn(T)>);

impl<T: Item> Operator<T> {
    /// The operator that `text` computes from `a` and `b`, by the rules of [`func`](crate::func).
    ///
    /// It must be associative, and `identity` must change nothing on either side, or results are
    /// unspecified. It need not commute: `a` always stands for earlier items than `b`.
    ///
    /// # Safety
    ///
    /// See [`func`](crate::func#safety).
    pub unsafe fn new(text: impl Into<Cow<'static, str>>, identity: T) -> Self {
        Self(AnyOperator::Own(Expression::new(text), identity.into()), PhantomData)
    }

    /// Sets the run-time argument `name`. A standard operator uses none.
    pub fn arg(mut self, name: &str, value: impl Item) -> Self {
        if let AnyOperator::Own(expression, _) = &mut self.0 {
            expression.set(name, value.into());
        }
        self
    }
}

impl<T> From<Op> for Operator<T> {
    fn from(op: Op) -> Self {
        Self(AnyOperator::Standard(op), PhantomData)
    }
}

impl<T> From<&Self> for Operator<T> {
    fn from(operator: &Self) -> Self {
        Self(operator.0.clone(), PhantomData)
    }
}

/// An [`Operator`] without its item type.
#[derive(Clone, Debug)]
pub(crate) enum AnyOperator {
    Standard(Op),
    /// With its identity.
    Own(Expression, Dyn),
}

/// An operator, for items of a known type.
#[derive(Clone, Debug)]
pub(crate) struct BoundOperator {
    /// It takes and gives `Wide<functor.item>`.
    pub(crate) functor: Functor,
    /// An item, so a kernel widens it.
    pub(crate) identity: Dyn,
    pub(crate) commutes: bool,
}

impl AnyOperator {
    /// It fails if the operator cannot take `dtype`.
    pub(crate) fn bind(&self, dtype: DType) -> Result<BoundOperator> {
        match self {
            Self::Standard(op) => op.bind(dtype),
            Self::Own(expression, identity) => {
                identity.dtype().require("the operator's identity", dtype)?;
                let functor = expression.operator(dtype)?;
                Ok(BoundOperator { functor, identity: *identity, commutes: false })
            }
        }
    }
}

impl Op {
    pub(crate) fn bind(self, dtype: DType) -> Result<BoundOperator> {
        let (functor, identity) =
            if dtype == DType::Bool { self.on_booleans() } else { self.on_numbers(dtype)? };
        Ok(BoundOperator { functor, identity: Dyn::from_bits(dtype, identity), commutes: true })
    }

    /// The functor, and the identity's bits.
    fn on_booleans(self) -> (Functor, u64) {
        let (name, identity) = match self {
            Sum | Max | BitOr => ("ww::Logical<ww::BitOr>", 0),
            Product | Min | BitAnd => ("ww::Logical<ww::BitAnd>", 1),
            BitXor => ("ww::Logical<ww::BitXor>", 0),
        };
        (Functor::standard(name, DType::Bool), identity)
    }

    fn on_numbers(self, dtype: DType) -> Result<(Functor, u64)> {
        require_number("the input", dtype)?;
        let infinity = infinity_bits(dtype);
        if infinity.is_some() && matches!(self, BitAnd | BitOr | BitXor) {
            let expected = format!("an integer or bool, for {self:?}");
            return Err(Error::wrong_type("the input", dtype, expected));
        }
        let sign = 1 << (dtype.bits() - 1);
        let (least, greatest, one) = match infinity {
            // The exponent of 1 is that of infinity without its highest bit.
            Some(infinity) => (sign | infinity, infinity, infinity & !(sign >> 1)),
            None if dtype.kind() == Kind::Signed => (sign, sign - 1, 1),
            None => (0, u64::MAX, 1),
        };
        let identity = match self {
            Sum | BitOr | BitXor => 0,
            Product => one,
            Min => greatest,
            Max => least,
            BitAnd => u64::MAX,
        };
        let ignores_sign = dtype.kind() == Kind::Signed && !matches!(self, Min | Max);
        let item = dtype.unsigned().filter(|_| ignores_sign).unwrap_or(dtype);
        Ok((Functor::standard(&format!("ww::{self:?}"), item), identity))
    }
}
