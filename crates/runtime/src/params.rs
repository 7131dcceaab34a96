//! A kernel's parameters: named Rust fields, packed into the struct that C++ declares.

use gpu_core::{BoxShape, Dyn, EncodedBoxes, Error, Item, ParamLayout, Result};

use crate::view::View;
use crate::{FaultFlag, Slice, SliceMut, Stream};

/// A kernel's parameter struct. Only [`kernel_params!`](crate::kernel_params) implements it.
pub trait Params {
    /// The fields, as C++ must declare them.
    #[doc(hidden)]
    const LAYOUT: ParamLayout;

    /// Hands each field to `packer`, in order.
    #[doc(hidden)]
    fn pack(&self, packer: &mut Packer<'_>) -> Result<()>;
}

/// Declares a kernel's parameters, whose fields are [`Param`] types.
///
/// The kernel gets them as one struct in `#[repr(C)]` layout. Its C++ `Params` must have the same
/// names in the same order; its size and each field's size and offset are asserted when it compiles.
#[macro_export]
macro_rules! kernel_params {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty),* $(,)?
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name $(<$lifetime>)? {
            $($(#[$field_attribute])* $visibility $field: $type),*
        }

        impl $(<$lifetime>)? $crate::Params for $name $(<$lifetime>)? {
            const LAYOUT: $crate::__core::ParamLayout = $crate::__core::ParamLayout(&[$(
                $crate::__core::ParamField {
                    name: stringify!($field),
                    size: <$type as $crate::Param>::SIZE,
                    align: <$type as $crate::Param>::ALIGN,
                }
            ),*]);

            fn pack(&self, _packer: &mut $crate::Packer<'_>) -> $crate::__core::Result<()> {
                $(_packer.push(stringify!($field), &self.$field)?;)*
                Ok(())
            }
        }
    };
}

/// The type of a field of a kernel's parameters.
///
/// | Rust | C++ |
/// |---|---|
/// | an integer, `f32`, `f64` | the same; `usize` is `ww::u64` |
/// | `[u64; N]` | `ww::u64[N]`, or a struct of that |
/// | [`Dyn`] | its lowest 64 bits as `ww::u64`, for `ww::from_bits<T>` |
/// | [`Slice`] | `ww::Span<const T>` |
/// | [`SliceMut`] | `ww::Span<T>` |
/// | `Option` of a slice | a span that may not be present |
/// | [`FaultFlag`] | `ww::FaultFlag` |
/// | another [`Params`] struct | a struct with its fields |
pub trait Param: sealed::Write {
    /// Its size in C++.
    #[doc(hidden)]
    const SIZE: usize;
    /// Its alignment in C++.
    #[doc(hidden)]
    const ALIGN: usize;
}

mod sealed {
    pub trait Write {
        fn write(&self, name: &'static str, packer: &mut super::Packer<'_>) -> super::Result<()>;
    }
}

/// Lays out the parameters of one launch, and checks that their slices belong to its stream.
#[derive(Debug)]
pub struct Packer<'a> {
    stream: &'a Stream,
    /// The whole struct, which starts out zeroed.
    bytes: &'a mut [u8],
    /// Where the fields so far end.
    end: usize,
}

/// Parameters up to this size are packed on the stack.
const STACK_BYTES: usize = 1536;

impl Packer<'_> {
    /// Calls `launch` with the bytes of `params`.
    pub(crate) fn pack<P: Params>(
        stream: &Stream,
        params: &P,
        launch: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (size, mut on_stack, mut on_heap) = (<P as Param>::SIZE, [0; STACK_BYTES], Vec::new());
        let bytes = on_stack.get_mut(..size).unwrap_or_else(|| {
            on_heap.resize(size, 0);
            &mut on_heap
        });
        params.pack(&mut Packer { stream, bytes, end: 0 })?;
        launch(bytes)
    }

    /// Appends the field `name`.
    pub fn push<F: Param>(&mut self, name: &'static str, field: &F) -> Result<()> {
        self.end = self.end.next_multiple_of(F::ALIGN);
        field.write(name, self)
    }

    fn append(&mut self, value: impl bytemuck::Pod) -> Result<()> {
        self.append_bytes(bytemuck::bytes_of(&value))
    }

    #[inline]
    fn append_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let excess = || Error::Invalid("the parameters pack more than their layout has".into());
        let place = self.bytes.get_mut(self.end..self.end + bytes.len()).ok_or_else(excess)?;
        place.copy_from_slice(bytes);
        self.end += bytes.len();
        Ok(())
    }

    /// Writes a `ww::Span`.
    fn append_span(&mut self, name: &'static str, view: Option<View<'_>>) -> Result<()> {
        let Some(view) = view else { return self.append([0u64; SPAN_WORDS]) };
        self.stream.require_same(view.stream, name)?;
        let data = view.items.use_on(self.stream)?.0;
        let (counter, skipped) = match view.counter {
            Some(counter) => (counter.place.use_on(self.stream)?.0, counter.skipped as u64),
            None => (0, 0),
        };
        self.append([data, view.capacity as u64, counter, skipped])
    }
}

impl<P: Params> Param for P {
    const SIZE: usize = size_and_align(P::LAYOUT).0;
    const ALIGN: usize = size_and_align(P::LAYOUT).1;
}

const fn size_and_align(layout: ParamLayout) -> (usize, usize) {
    let (mut fields, mut end, mut align) = (layout.0, 0usize, 1);
    while let [field, rest @ ..] = fields {
        end = end.next_multiple_of(field.align) + field.size;
        align = if field.align > align { field.align } else { align };
        fields = rest;
    }
    (if end == 0 { 1 } else { end.next_multiple_of(align) }, align)
}

impl<P: Params> sealed::Write for P {
    fn write(&self, _: &'static str, packer: &mut Packer<'_>) -> Result<()> {
        let end = packer.end + P::SIZE;
        self.pack(packer)?;
        packer.end = end;
        Ok(())
    }
}

const SPAN_WORDS: usize = 4;

macro_rules! param {
    ($(<$item:ident>)? for $type:ty as $layout:ty,
        |$field:pat_param, $name:pat_param, $packer:ident| $write:expr) => {
        impl $(<$item: Item>)? Param for $type {
            const SIZE: usize = size_of::<$layout>();
            const ALIGN: usize = align_of::<$layout>();
        }

        impl $(<$item: Item>)? sealed::Write for $type {
            fn write(&self, $name: &'static str, $packer: &mut Packer<'_>) -> Result<()> {
                let $field = self;
                $write
            }
        }
    };
}

macro_rules! number_params {
    ($($number:ty),*) => {
        $(param!(for $number as $number, |&number, _, packer| packer.append(number));)*
    };
}

macro_rules! slice_params {
    ($($Slice:ident),*) => {$(
        param!(<T> for $Slice<'_, T> as [u64; SPAN_WORDS], |slice, name, packer| {
            packer.append_span(name, Some(slice.0))
        });
        param!(<T> for Option<$Slice<'_, T>> as [u64; SPAN_WORDS], |slice, name, packer| {
            packer.append_span(name, slice.as_ref().map(|slice| slice.0))
        });
    )*};
}

impl<const LEN: usize> Param for [u64; LEN] {
    const SIZE: usize = size_of::<Self>();
    const ALIGN: usize = align_of::<Self>();
}

impl<const LEN: usize> sealed::Write for [u64; LEN] {
    fn write(&self, _: &'static str, packer: &mut Packer<'_>) -> Result<()> {
        packer.append_bytes(bytemuck::cast_slice(self))
    }
}

number_params!(u8, u16, u32, u64, usize, i8, i16, i32, i64, f32, f64);
slice_params!(Slice, SliceMut);
param!(for Dyn as u64, |value, _, packer| packer.append(value.bits()));
param!(for FaultFlag as u64, |_, _, packer| {
    let address = packer.stream.0.fault.address(packer.stream.device())?;
    packer.append(address.0)
});

/// A kernel parameter: the array that starts a slice, for the device's copy engine to read.
#[derive(Clone, Copy, Debug)]
pub struct BoxMap<'a> {
    /// It starts at a multiple of 16 bytes, and holds the whole array.
    pub slice: Slice<'a>,
    /// The array and its boxes.
    pub shape: BoxShape,
}

impl Param for BoxMap<'_> {
    const SIZE: usize = size_of::<EncodedBoxes>();
    const ALIGN: usize = 64;
}

impl sealed::Write for BoxMap<'_> {
    fn write(&self, name: &'static str, packer: &mut Packer<'_>) -> Result<()> {
        let (view, shape) = (self.slice.0, &self.shape);
        packer.stream.require_same(view.stream, name)?;
        if shape.span_bytes().is_none_or(|span| span > view.capacity_bytes()) {
            return Err(Error::Invalid(format!(
                "{name} is {shape:?}, which passes its slice's end"
            )));
        }
        let first = view.items.use_on(packer.stream)?;
        // SAFETY: the array lies in the slice.
        packer.append(unsafe { packer.stream.driver().encode_boxes(first, shape) }?)
    }
}
