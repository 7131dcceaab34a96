//! Comparing, printing, parsing, storing and casting the scalar types.

/// Implements the traits that treat a scalar as its value, and serde, which stores its code.
macro_rules! value_traits {
    ($Name:ident) => {
        impl PartialEq for $Name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f64() == other.to_f64()
            }
        }

        impl PartialOrd for $Name {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                self.to_f64().partial_cmp(&other.to_f64())
            }
        }

        value_traits!($Name prints to_f64: Debug, Display, LowerExp, UpperExp);
        value_traits!($Name prints to_bits: Binary, Octal, LowerHex, UpperHex);

        /// Reads an `f64` and converts it.
        impl std::str::FromStr for $Name {
            type Err = std::num::ParseFloatError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self::from_f64)
            }
        }

        /// Stores the code, as `half` does, so that NaNs and -0 survive any data format.
        impl serde::Serialize for $Name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_u8(self.to_bits())
            }
        }

        impl<'de> serde::Deserialize<'de> for $Name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let (code, last) = (u8::deserialize(deserializer)?, Self::ENCODING.mask());
                if code > last {
                    let message = format!("the codes of {} end at {last}, not {code}", Self::DTYPE);
                    return Err(serde::de::Error::custom(message));
                }
                Ok(Self::from_bits(code))
            }
        }
    };
    ($Name:ident prints $convert:ident: $($Trait:ident),*) => {$(
        impl std::fmt::$Trait for $Name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::$Trait::fmt(&self.$convert(), formatter)
            }
        }
    )*};
}

/// Implements the exact conversions as `From`, and the casts of `num-traits`.
macro_rules! casts {
    ($Name:ident) => {
        casts!($Name widens: f64 = to_f64, f32 = to_f32, half::bf16 = to_bf16);
        casts!($Name as: f64, f32, half::f16, half::bf16);
        casts!($Name as: u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

        impl num_traits::ToPrimitive for $Name {
            fn to_i64(&self) -> Option<i64> {
                f64::from(*self).to_i64()
            }

            fn to_u64(&self) -> Option<u64> {
                f64::from(*self).to_u64()
            }

            fn to_i128(&self) -> Option<i128> {
                f64::from(*self).to_i128()
            }

            fn to_u128(&self) -> Option<u128> {
                f64::from(*self).to_u128()
            }

            fn to_f64(&self) -> Option<f64> {
                Some(f64::from(*self))
            }
        }

        impl num_traits::NumCast for $Name {
            fn from<T: num_traits::ToPrimitive>(value: T) -> Option<Self> {
                value.to_f64().map(Self::from_f64)
            }
        }

        impl num_traits::FromPrimitive for $Name {
            fn from_i64(value: i64) -> Option<Self> {
                num_traits::cast(value)
            }

            fn from_u64(value: u64) -> Option<Self> {
                num_traits::cast(value)
            }

            fn from_f64(value: f64) -> Option<Self> {
                num_traits::cast(value)
            }
        }

        impl num_traits::AsPrimitive<Self> for $Name {
            fn as_(self) -> Self {
                self
            }
        }
    };
    ($Name:ident widens: $($Wide:ty = $convert:ident),*) => {$(
        impl From<$Name> for $Wide {
            fn from(value: $Name) -> Self {
                value.$convert()
            }
        }
    )*};
    ($Name:ident as: $($Other:ty),*) => {$(
        impl num_traits::AsPrimitive<$Other> for $Name {
            fn as_(self) -> $Other {
                num_traits::AsPrimitive::as_(self.to_f32())
            }
        }

        impl num_traits::AsPrimitive<$Name> for $Other {
            fn as_(self) -> $Name {
                $Name::from_f64(num_traits::AsPrimitive::as_(self))
            }
        }
    )*};
}

pub(super) use {casts, value_traits};
