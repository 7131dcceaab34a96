//! One measurement of the sweep, and the rules that it must keep.

use serde::{Deserialize, Serialize};

use super::series::{Call, DECEPTIVE};

const LEAST_RATIO: f64 = 0.9;
const LEAST_RATIO_IF_DECEIVED: f64 = 0.7;
/// A call that is no further behind the peer has no cliff, whatever the ratio.
const SLACK_US: f64 = 3.0;
const FIXED_SCRATCH_BYTES: u64 = 4 << 20;

/// A line of the sweep's file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Point {
    pub(super) algorithm: Call,
    pub(super) width: u32,
    pub(super) data: String,
    pub(super) items: usize,
    pub(super) runs: usize,
    pub(super) ours_us: f64,
    pub(super) peer_us: Option<f64>,
    /// The call needs no more. It is exact only if it is above the bound.
    pub(super) scratch_bytes: u64,
    pub(super) device: String,
}

impl Point {
    pub(super) fn ratio(&self) -> Option<f64> {
        Some(self.peer_us? / self.ours_us)
    }

    /// A sentence for each rule that it breaks.
    pub(super) fn breaches(&self) -> Vec<String> {
        self.cliff().into_iter().chain(self.excess_scratch()).collect()
    }

    pub(super) fn cliff(&self) -> Option<String> {
        let is_deceptive = DECEPTIVE.contains(&self.data.as_str());
        let least = if is_deceptive { LEAST_RATIO_IF_DECEIVED } else { LEAST_RATIO };
        let (ours, peer, ratio) = (self.ours_us, self.peer_us?, self.ratio()?);
        (ratio < least && ours > peer + SLACK_US)
            .then(|| format!("{ours:.1} us against {peer:.1}: {ratio:.2} is below {least}"))
    }

    pub(super) fn excess_scratch(&self) -> Option<String> {
        let input = self.items as u64 * u64::from(self.algorithm.input_bytes(self.width));
        let bound = FIXED_SCRATCH_BYTES + input * self.algorithm.scratch_percent() / 100;
        (self.scratch_bytes > bound)
            .then(|| format!("{} bytes of scratch are above {bound}", self.scratch_bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn breaches(data: &str, ours_us: f64, peer_us: f64, scratch_bytes: u64) -> usize {
        let point = Point {
            algorithm: Call::Pairs,
            width: 1,
            data: data.into(),
            items: 1000,
            runs: 1,
            ours_us,
            peer_us: Some(peer_us),
            scratch_bytes,
            device: String::new(),
        };
        point.breaches().len()
    }

    #[test]
    fn a_cliff_is_both_relative_and_absolute() {
        assert_eq!(breaches("uniform", 100.0, 91.0, 0), 0);
        assert_eq!(breaches("uniform", 100.0, 89.0, 0), 1);
        assert_eq!(breaches("uniform", 7.9, 5.0, 0), 0);
        assert_eq!(breaches("uniform", 8.1, 5.0, 0), 1);
        assert_eq!(breaches(DECEPTIVE[1], 100.0, 71.0, 0), 0);
        assert_eq!(breaches(DECEPTIVE[1], 100.0, 69.0, 0), 1);
    }

    #[test]
    fn scratch_is_bounded_by_keys_and_values() {
        assert_eq!(breaches("uniform", 1.0, 1.0, (4 << 20) + 5500), 0);
        assert_eq!(breaches("uniform", 1.0, 1.0, (4 << 20) + 5501), 1);
    }
}
