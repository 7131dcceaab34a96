//! Your own functions of items, written as device expressions.
//!
//! ```
//! use warpwave::prims::{self, pred::Predicate};
//!
//! # let stream = warpwave::open("auto")?.stream()?;
//! // SAFETY: it reads only its operands, and is given no divisor of 0.
//! let multiple = unsafe { Predicate::new("x % divisor == 0") };
//! let items = stream.upload(&[3u32, 4, 9, 10])?;
//! assert_eq!(prims::select(&items, multiple.arg("divisor", 3u32))?.to_vec()?, [3, 9]);
//! # Ok::<(), warpwave::Error>(())
//! ```
//!
//! These rules hold for the types here, for [`Operator`](crate::op::Operator) and for
//! [`Predicate`](crate::pred::Predicate).
//!
//! - **Text.** It is a C++17 expression or, if it has a semicolon, a function's body, which must
//!   `return` on every path. One operand is called `x`; two are `a` and `b`.
//! - **Names.** Those of the kernel vocabulary, such as `u32`, `min`, `max`, `fma`, `popcount` and
//!   `bit_cast`, need no prefix. Every backend also has `sqrt`, `exp`, `log`, `pow`, `sin`, `cos`,
//!   `tanh`, `fabs`, `floor` and `ceil` of floats, whose last bits may differ.
//! - **Types.** `f16` and `bf16` are seen as `f32`, and a result is rounded. Booleans are `bool`. A
//!   type from [`element!`](gpu_core::element) is its C++ struct.
//! - **Arguments.** `arg` names a value that the text can use. Values are passed when a kernel is
//!   launched, so changing one compiles nothing. An argument keeps the type of its first value.
//!   Together they have at most 64 bytes.
//! - **Mistakes.** The first call that needs the function returns
//!   [`Error::Compile`](gpu_core::Error::Compile), with the compiler's message about a line of "your
//!   predicate", "your map" and so on.
//!
//! # Safety
//!
//! Making a function is unsafe, as it is code. With every argument that it is given, it must end, use
//! no memory but its own variables, call nothing that involves other threads, and have no undefined
//! behaviour. That must hold for any operands, as it may also be called on padding, whose results
//! are dropped.
//!
//! Safe code that holds the function can set arguments and, for [`Dyn`], choose the types of operands
//! and result. If only some of those are sound, keep the function from code that you do not control.

use std::borrow::Cow;
use std::marker::PhantomData;

use gpu_core::{DType, Dyn, Element, Item};

use crate::function::Expression;

macro_rules! function_type {
    ($(#[$doc:meta])* $Name:ident<$($Type:ident),+>, $result:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $Name<$($Type),+>(pub(crate) Expression, PhantomData<fn($($Type),+)>);

        impl<$($Type: Item),+> $Name<$($Type),+> {
            /// The function that `text` computes.
            ///
            /// # Safety
            ///
            /// See [the module](self#safety).
            pub unsafe fn new(text: impl Into<Cow<'static, str>>) -> Self {
                let mut expression = Expression::new(text);
                expression.result = $result;
                Self(expression, PhantomData)
            }

            /// Sets the run-time argument `name`.
            pub fn arg(mut self, name: &str, value: impl Item) -> Self {
                self.0.set(name, value.into());
                self
            }
        }
    };
}

function_type! {
    /// Whether `a` comes strictly before `b`, such as `a.age < b.age`.
    ///
    /// If it is not a strict weak order, results are unspecified, but nothing else is touched.
    Comparator<T>, None
}

function_type! {
    /// Whether `a` and `b` count as the same, such as `a / 10 == b / 10`.
    Equality<T>, None
}

function_type! {
    /// Makes a `U` of the `T` called `x`, such as `x * x`.
    Map<T, U>, U::STATIC_DTYPE
}

function_type! {
    /// Makes a `U` of `a` and `b`, such as `a * b + 1`.
    BinaryMap<A, B, U>, U::STATIC_DTYPE
}

impl<T: Item, U: Item> Map<T, U> {
    /// Converts numbers and booleans as `as` does: integers wrap, and a float that becomes an integer
    /// saturates. Anything but zero becomes true. `f16` and `bf16` are reached through `f32`.
    pub fn cast() -> Self {
        // SAFETY: it is defined for every number, and does not compile for a struct.
        unsafe { Self::new("Converted<decltype(+x)>{x}") }
    }
}

/// Arithmetic on numbers, for which you need write no code. Integers wrap.
///
/// ```
/// # use warpwave::prims::{self, func::BinaryMap};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (ends, begins) = (stream.upload(&[5u32, 9])?, stream.upload(&[1u32, 7])?);
/// assert_eq!(prims::transform_binary(&ends, &begins, &BinaryMap::difference())?.to_vec()?, [4, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
impl<T: Element> BinaryMap<T, T, T> {
    /// `a + b`.
    pub fn sum() -> Self {
        Self::arithmetic('+')
    }

    /// `a - b`.
    pub fn difference() -> Self {
        Self::arithmetic('-')
    }

    /// `a × b`.
    pub fn product() -> Self {
        Self::arithmetic('*')
    }

    fn arithmetic(sign: char) -> Self {
        let text =
            format!("if (IS_FLOAT<decltype(+a)>) return a {sign} b; return u64(a) {sign} u64(b);");
        // SAFETY: it is arithmetic on floats, or on unsigned integers.
        unsafe { Self::new(text) }
    }
}

impl<T: Item> Map<T, Dyn> {
    /// Sets the result's type, which otherwise is that of `x`.
    pub fn returning(mut self, dtype: DType) -> Self {
        self.0.result = Some(dtype);
        self
    }
}

impl<A: Item, B: Item> BinaryMap<A, B, Dyn> {
    /// Sets the result's type, which otherwise is that of `a`.
    pub fn returning(mut self, dtype: DType) -> Self {
        self.0.result = Some(dtype);
        self
    }
}
