//! Releases of CUDA.

use std::fmt;

/// A release of CUDA, which both drivers and NVRTC report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub(crate) major: i32,
    pub(crate) minor: i32,
}

impl Version {
    /// The oldest driver and NVRTC that this backend works with.
    pub(crate) const OLDEST: Self = Self::new(12, 0);

    pub(crate) const fn new(major: i32, minor: i32) -> Self {
        Self { major, minor }
    }

    /// Reads the driver's encoding, in which 12.4 is 12040.
    pub(crate) const fn from_code(code: i32) -> Self {
        Self::new(code / 1000, code % 1000 / 10)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}
