//! Element types that users define.

use crate::DType;

/// The size of the largest element type, in bytes.
pub const MAX_ITEM_BYTES: usize = 64;

/// The widest access of a kernel, in bytes.
pub(crate) const MAX_ALIGN: u32 = 16;

/// A plain struct, as both Rust and kernels know it. [`element!`](crate::element) makes one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct CustomType {
    pub(crate) name: &'static str,
    pub(crate) size: u32,
    align: u32,
    definition: &'static str,
}

impl CustomType {
    /// The type `name`, which the C++ `definition` defines, with the layout of `T`. It does not
    /// compile unless `T` has 1 to [`MAX_ITEM_BYTES`] bytes and is aligned to at most 16.
    ///
    /// # Safety
    ///
    /// `definition` must be as [`element!`](crate::element) asks.
    #[expect(clippy::cast_possible_truncation, reason = "the sizes are asserted to be small")]
    #[doc(hidden)]
    pub const unsafe fn new<T>(name: &'static str, definition: &'static str) -> Self {
        const {
            let size = size_of::<T>();
            assert!(size >= 1 && size <= MAX_ITEM_BYTES, "an element must have 1 to 64 bytes");
            assert!(align_of::<T>() <= MAX_ALIGN as usize, "an element is aligned to at most 16");
        }
        Self { name, size: size_of::<T>() as u32, align: align_of::<T>() as u32, definition }
    }

    /// The C++ that defines the type in a kernel's source, and asserts its layout.
    pub(crate) fn source(&self) -> String {
        let Self { name, size, align, definition } = self;
        format!(
            "namespace ww::user {{\n#line 1 \"the definition of {name}\"\n{definition}\n\
             #line 1 \"the layout of {name}\"\n\
             static_assert(sizeof({name}) == {size}, \"{name} has {size} bytes in Rust\");\n\
             static_assert(alignof({name}) == {align}, \"{name} is aligned to {align} in Rust\");\n\
             }}\nusing ww::user::{name};\n"
        )
    }
}

/// Makes a `#[repr(C)]` struct that is [`Pod`](bytemuck::Pod) an [`Element`](crate::Element), given
/// the C++ definition of a struct of the same name.
///
/// The struct has at most [`MAX_ITEM_BYTES`] bytes and an alignment of at most 16. A kernel that
/// reads it does not compile unless both are the same in C++. The definition can use the names `u8`
/// to `f64`; its functions, if it has any, are marked `WW_DEVICE`.
///
/// ```
/// # use gpu_core as warpwave;
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Point { x: f32, y: f32, id: u32 }
///
/// // SAFETY: the C++ is a plain struct with the same fields.
/// warpwave::element!(unsafe Point = "struct Point { f32 x, y; u32 id; };");
/// ```
///
/// # Safety
///
/// The C++ type must be a plain struct with no padding and no constructor, of which any bits are a
/// value. The definition must change nothing else, as a macro might. Its functions must end, use
/// no memory but their operands, and have no undefined behaviour for any of them.
#[macro_export]
macro_rules! element {
    (unsafe $name:ident = $definition:expr) => {
        // SAFETY: the layout is that of the type itself.
        unsafe impl $crate::Element for $name {
            const DTYPE: $crate::DType = $crate::DType::Custom(
                // SAFETY: the macro's caller vouches for the definition.
                &unsafe { $crate::CustomType::new::<$name>(stringify!($name), $definition) },
            );
        }
    };
}

macro_rules! wide_integer {
    ($name:ident, $high:literal) => {{
        const DEFINITION: &str = concat!(
            "struct alignas(16) ", stringify!($name), " {\n",
            "  using Self = ", stringify!($name), ";\n",
            "  u64 low;\n  ", $high, " high;\n",
            "  WW_DEVICE bool operator==(Self b) const { return high == b.high && low == b.low; }\n",
            "  WW_DEVICE bool operator<(Self b) const {\n",
            "    return high != b.high ? high < b.high : low < b.low;\n  }\n",
            "  WW_DEVICE bool operator>(Self b) const { return b < *this; }\n};"
        );
        // SAFETY: it is a plain struct of two integers.
        DType::Custom(&unsafe { CustomType::new::<$name>(stringify!($name), DEFINITION) })
    }};
}

impl DType {
    /// `u128`. In kernels it is a struct of `low` and `high`, with `==`, `<` and `>`.
    pub const U128: Self = wide_integer!(u128, "u64");
    /// `i128`, like [`U128`](Self::U128) with a signed `high`.
    pub const I128: Self = wide_integer!(i128, "i64");
}
