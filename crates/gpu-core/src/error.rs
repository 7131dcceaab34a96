//! The one error type of the library crates.

use crate::{Capability, DType, MemoryInfo, MemoryKind};

/// The result of a warpwave call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message names the cause and, where there is one, the remedy.
///
/// Variants may gain fields, so match them with `..`. A backend or an allocator of your own makes
/// them with the constructors.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A driver, library or compiler that the backend needs is absent or too old.
    #[error("{component} is not available ({cause}); {remedy}")]
    #[non_exhaustive]
    Missing {
        /// What was looked for.
        component: String,
        /// Why it could not be used.
        cause: String,
        /// What to install or set.
        remedy: String,
    },

    /// The backend works, but has no such device or cannot drive it.
    #[error("cannot open {device}: {reason}")]
    #[non_exhaustive]
    NoDevice {
        /// The name that was asked for.
        device: String,
        /// Why not, and what would help.
        reason: String,
    },

    /// The device lacks a capability.
    #[error("{what} needs {capability} ({}), which {arch} lacks", capability.available_on())]
    #[non_exhaustive]
    Unsupported {
        /// The kernel or request that needs it.
        what: String,
        /// What is lacking.
        capability: Capability,
        /// The device's architecture.
        arch: String,
    },

    /// Memory ran out. Nothing else is affected, and a smaller request can succeed.
    #[error("out of {kind} memory: {requested} bytes were requested, but {limit}")]
    #[non_exhaustive]
    OutOfMemory {
        /// The kind of memory.
        kind: MemoryKind,
        /// The size of the request in bytes.
        requested: u64,
        /// The limit that was hit, with its sizes.
        limit: String,
    },

    /// A kernel did not compile.
    #[error("kernel `{kernel}` does not compile:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The kernel's C++ name.
        kernel: String,
        /// The compiler's messages.
        log: String,
    },

    /// An operand has a type that the call cannot take.
    #[error("{operand} has type {found}, but must be {expected}")]
    #[non_exhaustive]
    Type {
        /// The operand's role in the call.
        operand: &'static str,
        /// Its type.
        found: DType,
        /// The types that would do.
        expected: String,
    },

    /// An operand has the wrong number of items.
    #[error("{operand} has room for {found} items, but must have room for exactly {expected}")]
    #[non_exhaustive]
    Length {
        /// The operand's role in the call.
        operand: &'static str,
        /// Its capacity.
        found: u64,
        /// The capacity that the other operands call for.
        expected: u64,
    },

    /// An operand belongs to another stream than the call runs on.
    #[error("{operand} belongs to another stream; use `Buffer::move_to` or `Buffer::lend` first")]
    #[non_exhaustive]
    StreamMismatch {
        /// The operand's role in the call.
        operand: &'static str,
    },

    /// A dimension that the tensor lacks, or an empty one from which an element is to be picked.
    #[error("{0}")]
    Dim(String),

    /// Any other argument or setting that cannot be used.
    #[error("{0}")]
    Invalid(String),

    /// The call cannot be part of a graph.
    #[error("cannot {action} while the stream is being captured; do it before or after")]
    #[non_exhaustive]
    Capturing {
        /// What was tried.
        action: &'static str,
    },

    /// Queued work went wrong on the device. The stream's next wait reports it.
    #[error("work on the device failed: {0}")]
    Fault(String),

    /// A call into the vendor's runtime failed.
    #[error("{call} failed with code {code}: {message}")]
    #[non_exhaustive]
    Driver {
        /// The runtime's function.
        call: &'static str,
        /// Its status code.
        code: i32,
        /// The runtime's own description.
        message: String,
    },
}

impl Error {
    /// An [`Error::Missing`].
    pub fn missing(
        component: impl Into<String>,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::Missing { component: component.into(), cause: cause.into(), remedy: remedy.into() }
    }

    /// An [`Error::NoDevice`].
    pub fn no_device(device: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::NoDevice { device: device.into(), reason: reason.into() }
    }

    /// An [`Error::Unsupported`].
    pub fn unsupported(
        what: impl Into<String>,
        capability: Capability,
        arch: impl Into<String>,
    ) -> Self {
        Self::Unsupported { what: what.into(), capability, arch: arch.into() }
    }

    /// An [`Error::OutOfMemory`].
    pub fn out_of_memory(kind: MemoryKind, requested: u64, limit: impl Into<String>) -> Self {
        Self::OutOfMemory { kind, requested, limit: limit.into() }
    }

    /// An [`Error::Compile`].
    pub fn compile(kernel: impl Into<String>, log: impl Into<String>) -> Self {
        Self::Compile { kernel: kernel.into(), log: log.into() }
    }

    /// An [`Error::Type`].
    pub fn wrong_type(operand: &'static str, found: DType, expected: impl Into<String>) -> Self {
        Self::Type { operand, found, expected: expected.into() }
    }

    /// An [`Error::Length`].
    pub fn wrong_length(operand: &'static str, found: u64, expected: u64) -> Self {
        Self::Length { operand, found, expected }
    }

    /// An [`Error::StreamMismatch`].
    pub fn stream_mismatch(operand: &'static str) -> Self {
        Self::StreamMismatch { operand }
    }

    /// An [`Error::Capturing`].
    pub fn capturing(action: &'static str) -> Self {
        Self::Capturing { action }
    }

    /// An [`Error::Driver`].
    pub fn driver(call: &'static str, code: i32, message: impl Into<String>) -> Self {
        Self::Driver { call, code, message: message.into() }
    }

    /// The error for an allocation that a vendor's runtime refused, with the `device`'s memory if
    /// that could be read.
    #[doc(hidden)]
    pub fn refused_allocation(
        kind: MemoryKind,
        requested: u64,
        device: Option<MemoryInfo>,
    ) -> Self {
        let limit = match (kind, device) {
            (MemoryKind::Pinned, _) => "the host cannot lock that much".to_owned(),
            (_, Some(MemoryInfo { free, total })) => {
                format!("{free} of the device's {total} are free")
            }
            (_, None) => "the device has less free".to_owned(),
        };
        Self::OutOfMemory { kind, requested, limit }
    }
}
