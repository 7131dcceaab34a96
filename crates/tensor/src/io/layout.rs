//! How each kind of checkpoint names and shapes the parts of a block-scaled tensor.

use gpu_core::{DType, Result};

use super::GlobalScale;
use crate::formats::named_enum;
use crate::{BlockFormat, QuantizedDesc, TensorDesc};

named_enum! {
    /// How a file stores the parts of a block-scaled tensor `w`.
    ///
    /// Only the native layout takes every format and size. The others need a last size that is a
    /// multiple of the block.
    #[derive(Default)]
    Layout, "layout":
    /// `w.data`, `w.scales` and `w.global_scale`, with the format and sizes in the file's metadata.
    #[default]
    Native = "native",
    /// MXFP4 as `w_blocks` and `w_scales`, as in gpt-oss for the Transformers library.
    GptOss = "gpt-oss",
    /// MXFP4 as `w.blocks` and `w.scales`, as in the `original` folder of gpt-oss.
    GptOssOriginal = "gpt-oss-original",
    /// NVFP4, MXFP4 or E4M3 MXFP8 as `w` and `w_scale`, with the global scale in `w_scale_2`.
    ModelOpt = "modelopt",
    /// NVFP4 or MXFP4 as `w_packed` and `w_scale`, with the reciprocal of the global scale in
    /// `w_global_scale`. Its MXFP8 is modelopt's, and is reported as that when read.
    CompressedTensors = "compressed-tensors",
}

/// The entries that hold one format in one layout: the suffix of each name, and its type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scheme {
    pub(super) layout: Layout,
    pub(super) format: BlockFormat,
    pub(super) data: (&'static str, DType),
    pub(super) scales: (&'static str, DType),
    pub(super) global_scale: Option<&'static str>,
}

impl Scheme {
    pub(super) fn new(layout: Layout, format: BlockFormat) -> Option<Self> {
        use BlockFormat::{Mxfp4, Mxfp8E4m3, Nvfp4};
        use DType::{Float8, U8};
        use Layout::{CompressedTensors, GptOss, GptOssOriginal, ModelOpt, Native};

        let (data, scales, global_scale) = match (layout, format) {
            // Bytes, because every framework can load those.
            (Native, _) => ((".data", U8), (".scales", U8), Some(".global_scale")),
            (GptOss, Mxfp4) => (("_blocks", U8), ("_scales", U8), None),
            (GptOssOriginal, Mxfp4) => ((".blocks", U8), (".scales", U8), None),
            (ModelOpt, Nvfp4) => (("", U8), ("_scale", Float8), Some("_scale_2")),
            (ModelOpt, Mxfp4) => (("", U8), ("_scale", U8), None),
            (ModelOpt | CompressedTensors, Mxfp8E4m3) => (("", Float8), ("_scale", U8), None),
            (CompressedTensors, Nvfp4) => {
                (("_packed", U8), ("_scale", Float8), Some("_global_scale"))
            }
            (CompressedTensors, Mxfp4) => (("_packed", U8), ("_scale", U8), None),
            _ => return None,
        };
        let global_scale = global_scale.filter(|_| format.has_global_scale());
        Some(Self { layout, format, data, scales, global_scale })
    }

    /// The schemes of `layout`, one for each format that it takes.
    pub(super) fn all_of(layout: Layout) -> impl Iterator<Item = Self> {
        BlockFormat::ALL.iter().filter_map(move |&format| Self::new(layout, format))
    }

    /// The name and descriptor of each entry of the tensor `name`: data, scales, global scale.
    pub(super) fn parts(
        self,
        name: &str,
        desc: &QuantizedDesc,
    ) -> Result<Vec<(String, TensorDesc)>> {
        let mut data_sizes = desc.scales().sizes().to_vec();
        if self.has_block_dimension() {
            data_sizes.push(self.block_bytes());
        } else if let Some(last) = data_sizes.last_mut() {
            *last *= self.block_bytes();
        }
        let global_sizes: &[usize] = if self.stores_reciprocal() { &[1] } else { &[] };
        let global = self.global_scale.map(|suffix| ((suffix, DType::F32), global_sizes));
        [(self.data, &data_sizes[..]), (self.scales, desc.scales().sizes())]
            .into_iter()
            .chain(global)
            .map(|((suffix, dtype), sizes)| {
                Ok((format!("{name}{suffix}"), TensorDesc::row_major(dtype, sizes)?))
            })
            .collect()
    }

    /// The logical sizes for a data entry of the sizes `data`, if that is whole blocks.
    pub(super) fn logical_sizes(self, data: &[usize]) -> Option<Vec<usize>> {
        let (outer, blocks) = match (self.has_block_dimension(), data) {
            (true, [outer @ .., blocks, bytes]) if *bytes == self.block_bytes() => (outer, *blocks),
            (false, [outer @ .., bytes]) if bytes.is_multiple_of(self.block_bytes()) => {
                (outer, bytes / self.block_bytes())
            }
            _ => return None,
        };
        Some([outer, &[blocks.checked_mul(self.format.block_len())?]].concat())
    }

    /// The number that the file holds for `scale`.
    pub(super) fn store_global(self, scale: GlobalScale) -> f32 {
        if self.stores_reciprocal() { scale.reciprocal } else { scale.value }
    }

    /// The scale for which the file holds `stored`.
    pub(super) fn load_global(self, stored: f32) -> GlobalScale {
        if self.stores_reciprocal() {
            GlobalScale::from_reciprocal(stored)
        } else {
            GlobalScale::new(stored)
        }
    }

    fn stores_reciprocal(self) -> bool {
        self.layout == Layout::CompressedTensors
    }

    fn has_block_dimension(self) -> bool {
        matches!(self.layout, Layout::GptOss | Layout::GptOssOriginal)
    }

    fn block_bytes(self) -> usize {
        self.format.block_len() * self.format.element().bits() as usize / 8
    }
}
