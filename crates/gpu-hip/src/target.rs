//! Architectures, with their names and limits.

use gpu_core::{Capability, Error, Result, Target};

/// The first generation that ROCm 6 drives, and the last one with waves of 64 lanes.
const CDNA_GENERATION: u32 = 9;

/// The limits and capabilities of an architecture such as `gfx1100`, or with its modes,
/// `gfx90a:sramecc+:xnack-`. It needs no device.
///
/// A name that is malformed or older than `gfx900` is an [`Error::Invalid`]. Whether the installed
/// compiler knows it is for [`HipRtc::check`](crate::HipRtc::check) to say.
pub fn target(arch: &str) -> Result<Target> {
    let generation = generation(arch).filter(|&generation| generation >= CDNA_GENERATION);
    let generation = generation.ok_or_else(|| {
        Error::Invalid(format!(
            "{arch:?} is not a supported AMD architecture; use gfx900 or later, such as gfx90a or \
             gfx1100, optionally followed by :sramecc+ or :sramecc-, and :xnack+ or :xnack-"
        ))
    })?;
    let mut target = Target::new(arch, if generation == CDNA_GENERATION { 64 } else { 32 });
    if arch.starts_with("gfx950") {
        target.max_shared_bytes = 160 << 10;
    }
    target.capabilities =
        [Capability::OrderedAtomics, Capability::SystemAtomics, Capability::ManagedMemory]
            .into_iter()
            .collect();
    Ok(target)
}

/// The 9 of `gfx90a` or the 11 of `gfx1100`. The whole name must be well-formed, as it becomes part
/// of the compiler's options.
fn generation(arch: &str) -> Option<u32> {
    let mut number = arch.strip_prefix("gfx")?;
    for mode in [":xnack", ":sramecc"] {
        let without = number.strip_suffix(['+', '-']).and_then(|rest| rest.strip_suffix(mode));
        number = without.unwrap_or(number);
    }
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    if !matches!(number.len(), 3 | 4) || number.starts_with('0') || !number.bytes().all(is_digit) {
        return None;
    }
    number[..number.len() - 2].parse().ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("gfx908", 64, 64)]
    #[case("gfx90a:sramecc+:xnack-", 64, 64)]
    #[case("gfx942:xnack+", 64, 64)]
    #[case("gfx950:sramecc+", 64, 160)]
    #[case("gfx1030", 32, 64)]
    #[case("gfx1201", 32, 64)]
    fn an_architecture_has_its_limits(#[case] arch: &str, #[case] wave: u32, #[case] kib: u32) {
        let target = target(arch).unwrap();
        assert_eq!((target.arch.as_str(), target.wave_size), (arch, wave));
        assert_eq!(target.max_shared_bytes, kib << 10);
        assert_eq!(target.max_launch_threads, (1 << 32) - 1);
    }

    #[rstest]
    fn a_bad_name_shows_the_form_of_a_good_one(
        #[values(
            "",
            "gfx",
            "gfx9",
            "gfx803",
            "gfx0900",
            "gfx90A",
            "gfxa00",
            "gfx+900",
            "gfx9é",
            "sm_90",
            "gfx90a:",
            "gfx90a:xnack",
            "gfx90a:xnack+:xnack-",
            "gfx90a:xnack+:sramecc+",
            "gfx90a\0",
            "gfx90a -O0",
            "gfx90a,gfx942",
            "gfx90a:xnack+ -DX:xnack+"
        )]
        arch: &str,
    ) {
        assert!(matches!(target(arch), Err(Error::Invalid(text)) if text.contains("gfx1100")));
    }
}
