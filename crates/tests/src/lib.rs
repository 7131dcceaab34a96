//! The tests of warpwave that need a device. This library only makes doctests of pages in `docs/`.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/porting-from-cub.md")]
struct PortingFromCub;
