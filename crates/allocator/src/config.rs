//! The allocator's settings.

use std::env;

use gpu_core::{Error, Result};

const VARIABLE: &str = "WARPWAVE_MEMORY";

/// The settings of a [`CachingAllocator`](crate::CachingAllocator).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocatorConfig {
    /// The most bytes of device and managed memory to hold, in use or cached.
    pub cap: Option<u64>,
    /// Serves requests for device memory with managed memory.
    pub all_managed: bool,
    /// Asks the driver for exactly the requested size, and reuses a block only at that size, so
    /// that a memory checker sees an overrun by one byte.
    pub exact_sizes: bool,
}

impl AllocatorConfig {
    /// The settings that `WARPWAVE_MEMORY` asks for. It holds words with commas between them:
    /// `device` (the default) or `managed` for [`all_managed`](Self::all_managed), and `exact` for
    /// [`exact_sizes`](Self::exact_sizes).
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for any other word, and for `device` together with `managed`.
    pub fn from_env() -> Result<Self> {
        Self::parse(&env::var_os(VARIABLE).unwrap_or_default().to_string_lossy())
    }

    fn parse(text: &str) -> Result<Self> {
        let invalid = |problem: &str| {
            Error::Invalid(format!(
                "{VARIABLE}={text} {problem}; use `device` or `managed`, with or without `exact`, \
                 as in {VARIABLE}=managed,exact"
            ))
        };
        let mut config = Self::default();
        let mut device = false;
        for word in text.split(',').map(str::trim) {
            match word {
                "" => {}
                "device" => device = true,
                "managed" => config.all_managed = true,
                "exact" => config.exact_sizes = true,
                _ => return Err(invalid(&format!("has the unknown word `{word}`"))),
            }
        }
        if device && config.all_managed {
            return Err(invalid("asks for two kinds of memory"));
        }
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("", false, false)]
    #[case("device", false, false)]
    #[case("managed", true, false)]
    #[case("exact", false, true)]
    #[case("device,exact", false, true)]
    #[case(" exact , managed,", true, true)]
    fn words_set_options(#[case] text: &str, #[case] all_managed: bool, #[case] exact_sizes: bool) {
        let expected = AllocatorConfig { cap: None, all_managed, exact_sizes };
        assert_eq!(AllocatorConfig::parse(text), Ok(expected));
    }

    #[rstest]
    #[case("exact,unified", "unknown word `unified`")]
    #[case("managed exact", "unknown word `managed exact`")]
    #[case("managed,device", "two kinds")]
    fn errors_name_variable_cause_and_remedy(#[case] text: &str, #[case] cause: &str) {
        let message = AllocatorConfig::parse(text).unwrap_err().to_string();
        for part in [&format!("WARPWAVE_MEMORY={text}"), cause, "use `device` or `managed`"] {
            assert!(message.contains(part), "{message}");
        }
    }
}
