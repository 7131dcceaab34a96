//! Safetensors files, made and inspected with the `safetensors` library where that is the point.

mod damaged;
mod layouts;
mod native;
mod replacing;

use std::path::PathBuf;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tempfile::TempDir;
use tensor::io::{Error, GlobalScale, HostTensor, Layout, Writer};
use tensor::{BlockFormat, DType, QuantizedDesc, TensorDesc};

type Result<T = ()> = std::result::Result<T, Error>;

/// An entry as the library sees it.
type Entry = (String, Dtype, Vec<usize>, Vec<u8>);

/// A path in a folder of its own.
struct Scratch {
    folder: TempDir,
    path: PathBuf,
}

impl Scratch {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: folder.path().join("model.safetensors"), folder }
    }

    fn with_bytes(bytes: &[u8]) -> Self {
        let scratch = Self::new();
        std::fs::write(&scratch.path, bytes).unwrap();
        scratch
    }

    /// A file that the library wrote.
    fn with_entries(entries: &[Entry]) -> Self {
        let views = entries.iter().map(|(name, dtype, shape, data)| {
            (name, TensorView::new(*dtype, shape.clone(), data).unwrap())
        });
        Self::with_bytes(&safetensors::serialize(views, None).unwrap())
    }

    /// A file that warpwave wrote, whose one tensor is `w`.
    fn with_tensor(tensor: &HostTensor, layout: Layout) -> Result<Self> {
        let scratch = Self::new();
        let mut writer = Writer::create(&scratch.path)?;
        writer.write_as("w", tensor, layout)?;
        writer.finish().map(|()| scratch)
    }

    fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.path).unwrap()
    }

    /// What the library finds in the file, in the order of the names.
    fn entries(&self) -> Vec<Entry> {
        let bytes = self.bytes();
        let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        let mut entries: Vec<_> = (file.tensors().into_iter())
            .map(|(name, view)| (name, view.dtype(), view.shape().to_vec(), view.data().to_vec()))
            .collect();
        entries.sort();
        entries
    }
}

/// Bytes that count up from `first`.
fn counting(first: u8, len: usize) -> Vec<u8> {
    (first..=u8::MAX).cycle().take(len).collect()
}

fn entry(name: &str, dtype: Dtype, shape: &[usize], data: Vec<u8>) -> Entry {
    (name.to_owned(), dtype, shape.to_vec(), data)
}

fn plain(dtype: DType, sizes: &[usize], data: Vec<u8>) -> HostTensor {
    HostTensor::plain(TensorDesc::row_major(dtype, sizes).unwrap(), data)
}

/// A tensor whose data counts from 1 and whose scales count from 100.
fn quantized(format: BlockFormat, sizes: &[usize], global_scale: GlobalScale) -> HostTensor {
    let desc = QuantizedDesc::new(format, sizes).unwrap();
    HostTensor::quantized(
        desc.clone(),
        counting(1, desc.data().allocated_bytes()),
        counting(100, desc.scales().allocated_bytes()),
        format.has_global_scale().then_some(global_scale),
    )
}

fn quarter() -> GlobalScale {
    GlobalScale::new(0.25)
}
