//! The tests of warpwave that need a device. This library only makes doctests of the manual.

macro_rules! pages {
    ($($Page:ident = $path:literal),*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../../", $path))]
        struct $Page;
    )*};
}

pages! {
    Readme = "README.md",
    Gemm = "docs/gemm.md",
    PortingFromCub = "docs/porting-from-cub.md",
    Primitives = "docs/primitives.md",
    Quantization = "docs/quantization.md",
    Runtime = "docs/runtime.md",
    Tensors = "docs/tensors.md",
    TensorOps = "docs/tensor-ops.md"
}
