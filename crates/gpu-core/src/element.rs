//! The Rust types that buffers hold.

use std::fmt;

use bytemuck::Pod;
use half::{bf16, f16};

use crate::{DType, Error, MAX_ITEM_BYTES, Result};

/// A Rust type that device buffers can hold. [`element!`](crate::element) makes a struct one.
///
/// # Safety
///
/// The type must have the size and alignment of [`DTYPE`](Self::DTYPE), which must not be packed.
pub unsafe trait Element: Pod + Send + Sync {
    /// The type as kernels know it.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),*) => {$(
        const _: () = assert!(size_of::<$rust>() == DType::$dtype.container_bytes() as usize);

        // SAFETY: the size is asserted above, and these types are aligned to their size.
        unsafe impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64);
elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64);
elements!(u128 => U128, i128 => I128);
elements!(f16 => F16, bf16 => BF16, f32 => F32, f64 => F64);

/// A value whose type is known only at run time.
///
/// It is also the item type of untyped buffers and slices: every algorithm takes a `Buffer<Dyn>`
/// where it takes a `Buffer<T>`, and checks the types when it is called.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dyn {
    dtype: DType,
    /// Zero past the type's size.
    bytes: [u8; MAX_ITEM_BYTES],
}

impl Dyn {
    /// The value of `dtype` with these bits. Bits above the type's width are dropped, and a wider
    /// type is filled with zeros.
    pub fn from_bits(dtype: DType, bits: u64) -> Self {
        Self::padded(
            dtype,
            &(bits & (u64::MAX >> 64u32.saturating_sub(dtype.bits()))).to_le_bytes(),
        )
    }

    /// The value of `dtype` with these bytes, which must be as many as it has.
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Result<Self> {
        let size = dtype.bits().div_ceil(8) as usize;
        if bytes.len() != size {
            let found = bytes.len();
            return Err(Error::Invalid(format!(
                "a value of {dtype} has {size} bytes, not {found}"
            )));
        }
        Ok(Self::padded(dtype, bytes))
    }

    fn padded(dtype: DType, start: &[u8]) -> Self {
        let mut bytes = [0; MAX_ITEM_BYTES];
        bytes[..start.len()].copy_from_slice(start);
        Self { dtype, bytes }
    }

    /// The value's type.
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// The value's lowest 64 bits, extended with zeros.
    pub fn bits(self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.bytes[index]))
    }

    /// The value's bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.dtype.bits().div_ceil(8) as usize]
    }

    /// The value as a `T`, which must be its type.
    pub fn get<T: Element>(self) -> Result<T> {
        self.dtype.require("the value", T::DTYPE)?;
        Ok(bytemuck::pod_read_unaligned(self.bytes()))
    }
}

impl fmt::Debug for Dyn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:0x", self.dtype)?;
        self.bytes().iter().rev().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

impl<T: Element> From<T> for Dyn {
    fn from(value: T) -> Self {
        Self::padded(T::DTYPE, bytemuck::bytes_of(&value))
    }
}

/// The item type of a buffer or slice: an [`Element`], or [`Dyn`] for one known only at run time.
pub trait Item: Copy + Into<Dyn> + sealed::Sealed {
    /// The type, if it is known at compile time.
    const STATIC_DTYPE: Option<DType>;

    /// The item that `value` holds, which must be of this type.
    fn from_dyn(value: Dyn) -> Result<Self>;
}

mod sealed {
    pub trait Sealed {}
    impl<T: super::Element> Sealed for T {}
    impl Sealed for super::Dyn {}
}

impl<T: Element> Item for T {
    const STATIC_DTYPE: Option<DType> = Some(T::DTYPE);

    fn from_dyn(value: Dyn) -> Result<Self> {
        value.get()
    }
}

impl Item for Dyn {
    const STATIC_DTYPE: Option<DType> = None;

    fn from_dyn(value: Dyn) -> Result<Self> {
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn a_value_keeps_its_type_and_bits() {
        let value = Dyn::from(-2i16);
        assert_eq!((value.dtype(), value.bits()), (DType::I16, 0xFFFE));
        assert_eq!(value, Dyn::from_bits(DType::I16, u64::MAX - 1));
        assert_eq!(value.get::<i16>(), Ok(-2));
        assert!(matches!(value.get::<u16>(), Err(Error::Type { found: DType::I16, .. })));
    }
}
