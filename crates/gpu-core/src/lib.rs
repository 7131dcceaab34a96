//! What every warpwave backend and algorithm agrees on.
//!
//! - A backend is a [`Driver`], a [`Compiler`] and a C++ prelude. The driver is thin and unsafe and
//!   validates nothing: the `runtime` crate does that once, for all backends.
//! - A [`Compiler`] needs no device, only a [`Target`]. Kernel choice and tuning are pure functions
//!   of the target, so every kernel can be compiled for a GPU that is not there.
//! - Kernels are written in one C++ vocabulary, in `src/vocabulary/`. A prelude defines only the
//!   functions that `backend.cuh` declares.
//! - [`DType`] is the one table of element types, and `Geometry::derive` the one source of launch
//!   sizes.

mod boxes;
mod compiler;
mod custom;
mod driver;
mod dtype;
mod element;
mod error;
mod geometry;
mod source;
mod spec;
mod target;

#[doc(hidden)]
pub use boxes::{BoxShape, EncodedBoxes};
pub use compiler::{Binary, Compiler, Program};
pub use custom::{CustomType, MAX_ITEM_BYTES};
pub use driver::{
    DeviceInfo, DevicePtr, Driver, MemoryInfo, MemoryKind, RawEvent, RawGraph, RawKernel, RawStream,
};
pub use dtype::{DType, Kind};
pub use element::{Dyn, Element, Item};
pub use error::{Error, Result};
pub use geometry::{Geometry, Work};
pub use source::{Library, SourceFile};
pub use spec::KernelSpec;
#[doc(hidden)]
pub use spec::{ParamField, ParamLayout};
pub use target::{Capabilities, Capability, Target};
