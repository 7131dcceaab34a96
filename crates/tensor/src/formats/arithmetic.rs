//! Arithmetic on the scalar types. It is done in `f64`, which is wide enough for the result to be
//! the exact one rounded once. Sums and products of many terms round only at the end.

/// Implements what every scalar type has: multiplication and division.
macro_rules! arithmetic {
    ($Name:ident) => {
        arithmetic!($Name, Mul::mul, MulAssign::mul_assign);
        arithmetic!($Name, Div::div, DivAssign::div_assign);
        arithmetic!($Name folds Product::product);

        impl num_traits::One for $Name {
            fn one() -> Self {
                Self::ONE
            }
        }

        impl num_traits::Bounded for $Name {
            fn min_value() -> Self {
                Self::MIN
            }

            fn max_value() -> Self {
                Self::MAX
            }
        }
    };
    ($Name:ident, $Op:ident::$op:ident, $Assign:ident::$assign:ident) => {
        arithmetic!($Name, $Op::$op, $Assign::$assign for $Name);
        arithmetic!($Name, $Op::$op, $Assign::$assign for &$Name);
    };
    ($Name:ident, $Op:ident::$op:ident, $Assign:ident::$assign:ident for $Right:ty) => {
        impl std::ops::$Op<$Right> for $Name {
            type Output = $Name;

            fn $op(self, right: $Right) -> $Name {
                $Name::from_f64(std::ops::$Op::$op(self.to_f64(), right.to_f64()))
            }
        }

        impl std::ops::$Op<$Right> for &$Name {
            type Output = $Name;

            fn $op(self, right: $Right) -> $Name {
                std::ops::$Op::$op(*self, right)
            }
        }

        impl std::ops::$Assign<$Right> for $Name {
            fn $assign(&mut self, right: $Right) {
                *self = std::ops::$Op::$op(*self, right);
            }
        }
    };
    ($Name:ident folds $Fold:ident::$fold:ident) => {
        impl std::iter::$Fold for $Name {
            fn $fold<I: Iterator<Item = Self>>(terms: I) -> Self {
                Self::from_f64(terms.map(Self::to_f64).$fold())
            }
        }

        impl<'a> std::iter::$Fold<&'a Self> for $Name {
            fn $fold<I: Iterator<Item = &'a Self>>(terms: I) -> Self {
                terms.copied().$fold()
            }
        }
    };
}

/// Implements the rest, for the types with a sign and a zero.
macro_rules! signed_arithmetic {
    ($Name:ident) => {
        arithmetic!($Name, Add::add, AddAssign::add_assign);
        arithmetic!($Name, Sub::sub, SubAssign::sub_assign);
        arithmetic!($Name, Rem::rem, RemAssign::rem_assign);
        arithmetic!($Name folds Sum::sum);

        impl std::ops::Neg for $Name {
            type Output = Self;

            fn neg(self) -> Self {
                Self::from_f64(-self.to_f64())
            }
        }

        impl num_traits::Zero for $Name {
            fn zero() -> Self {
                Self::ZERO
            }

            fn is_zero(&self) -> bool {
                *self == Self::ZERO
            }
        }

        impl num_traits::Num for $Name {
            type FromStrRadixErr = num_traits::ParseFloatError;

            fn from_str_radix(text: &str, radix: u32) -> Result<Self, Self::FromStrRadixErr> {
                // The standard library panics on any other radix.
                if !(2..=36).contains(&radix) {
                    let kind = num_traits::FloatErrorKind::Invalid;
                    return Err(num_traits::ParseFloatError { kind });
                }
                <f64 as num_traits::Num>::from_str_radix(text, radix).map(Self::from_f64)
            }
        }
    };
}

pub(super) use {arithmetic, signed_arithmetic};
