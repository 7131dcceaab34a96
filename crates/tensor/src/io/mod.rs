//! Safetensors files, read and written a tensor at a time.
//!
//! A block-scaled tensor is several entries of a file, named and shaped as its [`Layout`] says. A
//! [`Reader`] finds them and gives one [`HostTensor`]; a [`Writer`] splits it again.
//!
//! ```no_run
//! use tensor::io::{Reader, Writer};
//!
//! let reader = Reader::open("gpt-oss.safetensors")?;
//! let mut writer = Writer::create("native.safetensors")?;
//! writer.add_metadata(reader.metadata())?;
//! for (name, desc) in reader.tensors() {
//!     println!("{name}: {desc}");
//!     writer.write(name, &reader.read(name)?)?;
//! }
//! writer.finish()?;
//! # Ok::<(), tensor::io::Error>(())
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
mod writer;

pub use error::Error;
pub use host::{Desc, GlobalScale, HostTensor};
pub use layout::Layout;
pub use reader::Reader;
pub use writer::Writer;

type Result<T, E = Error> = std::result::Result<T, E>;
