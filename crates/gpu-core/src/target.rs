//! What a kernel is compiled and tuned for.

use std::fmt;

/// Something that not every device can do.
///
/// Kernels see each as a macro that is 0 or 1, such as `WW_HAS_ORDERED_ATOMICS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// Atomics and fences in acquire, release and sequentially consistent order.
    OrderedAtomics,
    /// Atomics whose scope includes the host and other devices.
    SystemAtomics,
    /// Memory that migrates between host and device.
    ManagedMemory,
    /// Instructions on two `f16` or `bf16` at once. Without them, portable code does the same.
    PairedHalves,
    /// Instructions that round to OCP E4M3 and E5M2. Without them, portable code does the same.
    Float8Conversion,
    /// Matrix products by one wave, and asynchronous copies to shared memory.
    WaveMatrix,
    /// Asynchronous matrix products by four waves, and a copy engine for boxes of an array.
    TeamMatrix,
}

impl Capability {
    /// Every capability.
    pub const ALL: &[Self] = &[
        Self::OrderedAtomics,
        Self::SystemAtomics,
        Self::ManagedMemory,
        Self::PairedHalves,
        Self::Float8Conversion,
        Self::WaveMatrix,
        Self::TeamMatrix,
    ];

    /// The name in messages. In upper case, after `WW_HAS_`, it is the kernels' macro.
    pub const fn name(self) -> &'static str {
        match self {
            Self::OrderedAtomics => "ordered_atomics",
            Self::SystemAtomics => "system_atomics",
            Self::ManagedMemory => "managed_memory",
            Self::PairedHalves => "paired_halves",
            Self::Float8Conversion => "float8_conversion",
            Self::WaveMatrix => "wave_matrix",
            Self::TeamMatrix => "team_matrix",
        }
    }

    /// The devices that have it.
    pub(crate) const fn available_on(self) -> &'static str {
        match self {
            Self::OrderedAtomics => "acquire, release and seq_cst orders: sm_70 or later, or AMD",
            Self::SystemAtomics => "system scope: sm_60 or later, or AMD",
            Self::ManagedMemory => "a device and driver with unified memory",
            Self::PairedHalves | Self::WaveMatrix => "sm_80 or later",
            Self::Float8Conversion => "sm_90 or later",
            Self::TeamMatrix => "sm_90a",
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A set of [`Capability`] values.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Capabilities(u32);

impl Capabilities {
    /// Whether the set holds `capability`.
    pub const fn has(self, capability: Capability) -> bool {
        self.0 & (1 << capability as u32) != 0
    }

    /// The set with `capability` present or absent.
    #[must_use]
    pub const fn with(self, capability: Capability, present: bool) -> Self {
        let others = self.0 & !(1 << capability as u32);
        Self(others | (present as u32) << capability as u32)
    }

    /// The members.
    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::ALL.iter().copied().filter(move |&capability| self.has(capability))
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(members: I) -> Self {
        members.into_iter().fold(Self::default(), |set, member| set.with(member, true))
    }
}

impl fmt::Debug for Capabilities {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}

/// An architecture with its limits and capabilities: all that compiling and tuning may depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The compiler's name for it, such as `sm_90a` or `gfx90a:xnack+`.
    pub arch: String,
    /// The threads that run in step: 32 or 64.
    pub wave_size: u32,
    /// The most threads in a block.
    pub max_block_threads: u32,
    /// The most shared memory of a block, in bytes.
    pub max_shared_bytes: u32,
    /// The most blocks in a launch.
    pub max_blocks: u32,
    /// The most threads in a launch, over all its blocks.
    pub max_launch_threads: u64,
    /// What it can do beyond the common vocabulary.
    pub capabilities: Capabilities,
}

impl Target {
    /// A target with no capabilities and the limits that every supported GPU meets. A backend
    /// raises what its device exceeds.
    pub fn new(arch: impl Into<String>, wave_size: u32) -> Self {
        Self {
            arch: arch.into(),
            wave_size,
            max_block_threads: 1024,
            max_shared_bytes: 64 << 10,
            max_blocks: i32::MAX.unsigned_abs(),
            max_launch_threads: u32::MAX.into(),
            capabilities: Capabilities::default(),
        }
    }
}
