//! The table of element types.

use std::fmt;
use std::str::FromStr;

use crate::custom::MAX_ALIGN;
use crate::{CustomType, Error};

/// How the bits of a [`DType`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A byte that is zero or not.
    Bool,
    /// An unsigned integer.
    Unsigned,
    /// A two's-complement integer.
    Signed,
    /// A float of 16 bits or more, with infinities and NaNs, that kernels compute with.
    Float,
    /// A float of 8 bits or fewer, which is only stored and converted.
    SmallFloat,
    /// A struct, or a 128-bit integer.
    Custom,
}

struct Row {
    name: &'static str,
    bits: u32,
    kind: Kind,
    container_len: u32,
    cpp_name: &'static str,
}

macro_rules! dtypes {
    ($($(#[$doc:meta])* $variant:ident:
        $name:literal, $bits:literal, $kind:ident, $container_len:literal, $cpp_name:literal;)*) => {
        /// The type of an element.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $($(#[$doc])* $variant,)*
            /// A type with a C++ definition of its own. Files and descriptors cannot hold it.
            Custom(&'static CustomType),
        }

        impl DType {
            /// Every type but the custom ones.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            const fn row(self) -> Row {
                match self {
                    $(Self::$variant => Row {
                        name: $name,
                        bits: $bits,
                        kind: Kind::$kind,
                        container_len: $container_len,
                        cpp_name: $cpp_name,
                    },)*
                    Self::Custom(custom) => Row {
                        name: custom.name,
                        bits: custom.size * 8,
                        kind: Kind::Custom,
                        container_len: 1,
                        cpp_name: custom.name,
                    },
                }
            }
        }
    };
}

// Columns: name, bits, kind, elements in a container, the C++ type that stores it.
dtypes! {
    /// A byte that is zero or not.
    Bool: "bool", 8, Bool, 1, "ww::u8";
    /// `u8`.
    U8: "u8", 8, Unsigned, 1, "ww::u8";
    /// `u16`.
    U16: "u16", 16, Unsigned, 1, "ww::u16";
    /// `u32`.
    U32: "u32", 32, Unsigned, 1, "ww::u32";
    /// `u64`.
    U64: "u64", 64, Unsigned, 1, "ww::u64";
    /// `i8`.
    I8: "i8", 8, Signed, 1, "ww::i8";
    /// `i16`.
    I16: "i16", 16, Signed, 1, "ww::i16";
    /// `i32`.
    I32: "i32", 32, Signed, 1, "ww::i32";
    /// `i64`.
    I64: "i64", 64, Signed, 1, "ww::i64";
    /// IEEE half precision.
    F16: "f16", 16, Float, 1, "ww::f16";
    /// The upper half of an `f32`.
    BF16: "bf16", 16, Float, 1, "ww::bf16";
    /// `f32`.
    F32: "f32", 32, Float, 1, "ww::f32";
    /// `f64`.
    F64: "f64", 64, Float, 1, "ww::f64";
    /// OCP E4M3: up to 448, with NaNs and no infinity.
    Float8: "float8", 8, SmallFloat, 1, "ww::u8";
    /// OCP E5M2: up to 57344, with infinities and NaNs.
    BFloat8: "bfloat8", 8, SmallFloat, 1, "ww::u8";
    /// E4M3 as on AMD's gfx94x: up to 240, with one NaN in place of -0.
    Float8Fnuz: "float8_fnuz", 8, SmallFloat, 1, "ww::u8";
    /// E5M2 as on AMD's gfx94x: up to 57344, with one NaN in place of -0.
    BFloat8Fnuz: "bfloat8_fnuz", 8, SmallFloat, 1, "ww::u8";
    /// The scale of an MX block: a power of two from 2^-127 to 2^127, or NaN.
    E8M0: "e8m0", 8, SmallFloat, 1, "ww::u8";
    /// E2M1, two to a byte: up to 6.
    Float4: "float4", 4, SmallFloat, 2, "ww::u8";
    /// E2M3, four to three bytes: up to 7.5.
    Float6: "float6", 6, SmallFloat, 32, "ww::u8";
    /// E3M2, four to three bytes: up to 28.
    BFloat6: "bfloat6", 6, SmallFloat, 32, "ww::u8";
}

impl DType {
    /// The name that [`Display`](fmt::Display) writes and [`FromStr`] reads.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// The bits of one element.
    pub const fn bits(self) -> u32 {
        self.row().bits
    }

    /// The bytes of one element, such as 0.5 or 0.75 for a packed type.
    pub const fn element_bytes(self) -> f64 {
        self.bits() as f64 / 8.0
    }

    /// How the bits are read.
    pub const fn kind(self) -> Kind {
        self.row().kind
    }

    /// The elements in one container, the unit in which vendor libraries store this type. It is 1
    /// unless the type is packed.
    pub const fn container_len(self) -> u32 {
        self.row().container_len
    }

    /// The bytes of one container, and so of one element unless the type is packed.
    pub const fn container_bytes(self) -> u32 {
        self.container_len() * self.bits() / 8
    }

    /// Whether elements share bytes. Such data lives in `u8` buffers, beside a descriptor.
    pub const fn is_packed(self) -> bool {
        !self.bits().is_multiple_of(8)
    }

    /// The type that stores it in kernel source.
    pub const fn cpp_name(self) -> &'static str {
        self.row().cpp_name
    }

    /// What a kernel's source needs before it can use [`cpp_name`](Self::cpp_name), if anything.
    pub fn cpp_definition(self) -> Option<String> {
        if let Self::Custom(custom) = self { Some(custom.source()) } else { None }
    }

    /// The alignment of its slices: the largest power of two, up to 16, that divides its size.
    #[doc(hidden)]
    pub fn access_bytes(self) -> u32 {
        (1 << self.container_bytes().trailing_zeros()).min(MAX_ALIGN)
    }

    /// The unsigned integer of the same width, as which kernels move values that they do not read.
    #[doc(hidden)]
    pub fn unsigned(self) -> Option<Self> {
        let fits = |other: &Self| other.kind() == Kind::Unsigned && other.bits() == self.bits();
        Self::ALL.iter().copied().find(fits)
    }

    /// Fails unless this type, that of a call's `operand`, is `expected`.
    #[doc(hidden)]
    pub fn require(self, operand: &'static str, expected: Self) -> Result<(), Error> {
        if self == expected {
            return Ok(());
        }
        Err(Error::wrong_type(operand, self, expected.to_string()))
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|dtype| dtype.name()).collect();
            Error::Invalid(format!("unknown data type {name:?}; use one of {}", known.join(", ")))
        })
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for DType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.kind() == Kind::Custom {
            return Err(serde::ser::Error::custom(format!(
                "the custom type {self} has no stored form"
            )));
        }
        serializer.serialize_str(self.name())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for DType {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_is_whole_bytes_of_whole_elements() {
        for &dtype in DType::ALL {
            let bytes = dtype.element_bytes() * f64::from(dtype.container_len());
            assert_eq!(bytes, f64::from(dtype.container_bytes()), "{dtype}");
            assert_eq!(dtype.is_packed(), dtype.container_len() > 1, "{dtype}");
        }
        let sizes = |dtype: DType| (dtype.element_bytes(), dtype.container_bytes());
        assert_eq!(sizes(DType::Float4), (0.5, 1));
        assert_eq!(sizes(DType::Float6), (0.75, 24));
        assert_eq!(sizes(DType::BFloat6), (0.75, 24));
    }

    #[test]
    fn names_read_back() {
        for &dtype in DType::ALL {
            assert_eq!(dtype.to_string().parse(), Ok(dtype));
        }
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        let message = "f33".parse::<DType>().unwrap_err().to_string();
        assert!(message.contains("\"f33\"") && message.contains("bf16"), "{message}");
    }

    #[test]
    fn values_move_as_the_unsigned_type_of_their_width() {
        assert_eq!(DType::BF16.unsigned(), Some(DType::U16));
        assert_eq!(DType::Bool.unsigned(), Some(DType::U8));
        assert_eq!(DType::F64.unsigned(), Some(DType::U64));
    }
}
