//! Safetensors files, read and written a tensor at a time.
//!
//! A block-scaled tensor is several entries of a file, named and shaped as its [`Layout`] says. A
//! [`Reader`] finds them and gives one [`HostTensor`]; a [`Writer`] splits it again.
//!
//! ```
//! use warpwave::tensor::io::{HostTensor, Reader, Writer};
//! use warpwave::tensor::{DType, TensorDesc};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("model.safetensors");
//! let codes = HostTensor::plain(TensorDesc::row_major(DType::Float4, &[2, 2])?, vec![0x21, 0x43]);
//! let mut writer = Writer::create(&path)?;
//! writer.write("codes", &codes)?;
//! writer.finish()?;
//!
//! assert_eq!(Reader::open(&path)?.read("codes")?, codes);
//! # Ok::<(), warpwave::tensor::io::Error>(())
//! ```

mod assemble;
mod destination;
mod error;
mod gather;
mod header;
mod host;
mod layout;
mod manifest;
mod reader;
mod sniff;
mod source;
mod writer;

pub use error::Error;
pub use host::{Desc, GlobalScale, HostTensor};
pub use layout::Layout;
pub use reader::Reader;
pub use writer::Writer;

type Result<T, E = Error> = std::result::Result<T, E>;
