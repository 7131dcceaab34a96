//! Which device is emulated, and how.

use std::fmt;
use std::str::FromStr;

use gpu_core::{Capabilities, Capability, DeviceInfo, Error, Result, Target};

const DEFAULT_MEMORY: u64 = 4 << 30;
const DEFAULT_MAX_BLOCKS: u32 = i32::MAX.unsigned_abs();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Profile {
    name: &'static str,
    resembles: &'static str,
    wave_size: u32,
    multiprocessors: u32,
    max_shared_bytes: u32,
    max_launch_threads: u64,
}

const WAVE32: Profile = Profile {
    name: "wave32",
    resembles: "NVIDIA",
    wave_size: 32,
    multiprocessors: 4,
    max_shared_bytes: 227 << 10,
    max_launch_threads: u64::MAX,
};

const WAVE64: Profile = Profile {
    name: "wave64",
    resembles: "CDNA",
    wave_size: 64,
    multiprocessors: 4,
    max_shared_bytes: 64 << 10,
    max_launch_threads: u32::MAX as u64,
};

const RDNA: Profile =
    Profile { name: "rdna", resembles: "RDNA", wave_size: 32, multiprocessors: 1, ..WAVE64 };

/// An emulated device: a profile, then any settings, with commas between, as in `wave64,seed=7`.
///
/// | Profile | Wave | Multiprocessors | Shared memory | Threads in a launch |
/// |---|---|---|---|---|
/// | `wave32` (default) | 32 | 4 | 227 KiB | no limit |
/// | `wave64` | 64 | 4 | 64 KiB | 2³² − 1 |
/// | `rdna` | 32 | 1 | 64 KiB | 2³² − 1 |
///
/// They have every [`Capability`] but `team_matrix`, except that only `wave32` has `wave_matrix`.
///
/// | Setting | Effect |
/// |---|---|
/// | `seed=N` | Interleaves blocks, waves and lanes in an order that `N` fixes |
/// | `memory=BYTES` | Sets the device's memory, which is otherwise 4 GiB |
/// | `max_blocks=N` | Lowers the most blocks in a launch, so that kernels loop over tiles |
/// | `multiprocessors=N` | Changes their number, and with it the sizes at which algorithms change paths |
/// | `without=CAPABILITY` | Takes a [`Capability`] away; it can be given several times |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    profile: Profile,
    pub(crate) seed: Option<u64>,
    memory: u64,
    max_blocks: u32,
    multiprocessors: Option<u32>,
    lacking: Capabilities,
}

impl Config {
    /// The names of the profiles.
    pub const PROFILES: &[&str] = &[WAVE32.name, WAVE64.name, RDNA.name];

    pub(crate) fn device_info(&self) -> DeviceInfo {
        let Profile { wave_size, resembles, multiprocessors, .. } = self.profile;
        let mut target = Target::new(format!("emu-wave{wave_size}"), wave_size);
        target.max_shared_bytes = self.profile.max_shared_bytes;
        target.max_launch_threads = self.profile.max_launch_threads;
        target.max_blocks = self.max_blocks;
        let lacking = (self.lacking.with(Capability::TeamMatrix, true)).with(
            Capability::WaveMatrix,
            self.profile != WAVE32 || self.lacking.has(Capability::WaveMatrix),
        );
        target.capabilities =
            Capability::ALL.iter().copied().filter(|&each| !lacking.has(each)).collect();
        let name = format!("CPU emulator ({resembles}-like)");
        let multiprocessors = self.multiprocessors.unwrap_or(multiprocessors);
        DeviceInfo::new(format!("emu:{self}"), name, target, multiprocessors, self.memory)
    }

    fn apply(&mut self, setting: &str) -> Result<(), String> {
        match setting.split_once('=') {
            Some((key @ "seed", value)) => self.seed = Some(number(key, value, 0, u64::MAX)?),
            Some((key @ "memory", value)) => self.memory = number(key, value, 1, u64::MAX)?,
            Some((key @ "max_blocks", value)) => {
                self.max_blocks = number(key, value, 1, DEFAULT_MAX_BLOCKS)?;
            }
            Some((key @ "multiprocessors", value)) => {
                self.multiprocessors = Some(number(key, value, 1, 1024)?)
            }
            Some(("without", name)) => self.lacking = self.lacking.with(capability(name)?, true),
            _ => {
                return Err(format!(
                    "`{setting}` is not understood; give a profile ({}), then any of seed=N, \
                     memory=BYTES, max_blocks=N, multiprocessors=N and without=CAPABILITY, with \
                     commas between",
                    Self::PROFILES.join(", ")
                ));
            }
        }
        Ok(())
    }
}

fn number<T>(key: &str, text: &str, least: T, most: T) -> Result<T, String>
where
    T: FromStr + PartialOrd + fmt::Display,
{
    let number = text.parse().ok().filter(|number| (&least..=&most).contains(&number));
    number
        .ok_or_else(|| format!("{key} must be a whole number from {least} to {most}, not `{text}`"))
}

fn capability(name: &str) -> Result<Capability, String> {
    Capability::ALL.iter().copied().find(|capability| capability.name() == name).ok_or_else(|| {
        let names: Vec<_> = Capability::ALL.iter().map(|capability| capability.name()).collect();
        format!("`{name}` is not a capability; they are {}", names.join(", "))
    })
}

impl Default for Config {
    fn default() -> Self {
        Self {
            profile: WAVE32,
            seed: None,
            memory: DEFAULT_MEMORY,
            max_blocks: DEFAULT_MAX_BLOCKS,
            multiprocessors: None,
            lacking: Capabilities::default(),
        }
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut config = Self::default();
        let mut parts = text.split(',').map(str::trim).filter(|part| !part.is_empty()).peekable();
        let named = |profile: &Profile| parts.peek() == Some(&profile.name);
        if let Some(profile) = [WAVE32, WAVE64, RDNA].into_iter().find(named) {
            config.profile = profile;
            parts.next();
        }
        parts
            .try_for_each(|setting| config.apply(setting))
            .map_err(|reason| Error::no_device(format!("emu:{text}"), reason))?;
        Ok(config)
    }
}

/// The canonical text: the profile, then the settings that differ from the defaults.
impl fmt::Display for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.profile.name)?;
        if let Some(seed) = self.seed {
            write!(formatter, ",seed={seed}")?;
        }
        if self.memory != DEFAULT_MEMORY {
            write!(formatter, ",memory={}", self.memory)?;
        }
        if self.max_blocks != DEFAULT_MAX_BLOCKS {
            write!(formatter, ",max_blocks={}", self.max_blocks)?;
        }
        if let Some(count) = self.multiprocessors {
            write!(formatter, ",multiprocessors={count}")?;
        }
        self.lacking.iter().try_for_each(|capability| write!(formatter, ",without={capability}"))
    }
}
