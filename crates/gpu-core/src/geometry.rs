//! How many blocks a launch gets.

use crate::DeviceInfo;

/// An amount of work, in tiles. A tile is what one block handles at a time.
///
/// A launch can get fewer blocks than it has tiles, so kernels loop: `for (u64 tile =
/// block_index(); tile < tiles; tile += block_count())`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    tiles: u64,
    blocks_per_multiprocessor: Option<u32>,
}

impl Work {
    /// A number of tiles.
    pub const fn tiles(tiles: u64) -> Self {
        Self { tiles, blocks_per_multiprocessor: None }
    }

    /// The tiles that cover `items`, at `tile_len` items each. A `tile_len` of 0 counts as 1.
    pub fn items(items: u64, tile_len: u32) -> Self {
        Self::tiles(items.div_ceil(tile_len.max(1).into()))
    }

    /// Asks for at most `blocks` on each multiprocessor, for a kernel with a cost per block.
    #[must_use]
    pub const fn per_multiprocessor(self, blocks: u32) -> Self {
        Self { blocks_per_multiprocessor: Some(blocks), ..self }
    }

    /// The number of tiles. Work without any is never launched.
    pub const fn tile_count(self) -> u64 {
        self.tiles
    }
}

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Geometry {
    /// The blocks in the launch.
    pub blocks: u32,
    /// The threads in each block.
    pub threads: u32,
}

impl Geometry {
    /// A launch of `blocks` blocks of `threads` threads.
    pub const fn new(blocks: u32, threads: u32) -> Self {
        Self { blocks, threads }
    }

    /// The launch for `work` in blocks of `threads`. Neither size is zero or past a device limit.
    #[doc(hidden)]
    pub fn derive(device: &DeviceInfo, threads: u32, work: Work) -> Self {
        let target = &device.target;
        let threads = threads.min(target.max_block_threads).max(1);
        let resident = work
            .blocks_per_multiprocessor
            .map_or(u64::MAX, |blocks| u64::from(blocks) * u64::from(device.multiprocessors));
        let wanted = work.tiles.min(resident).min(target.max_launch_threads / u64::from(threads));
        let blocks = u32::try_from(wanted).unwrap_or(u32::MAX).min(target.max_blocks).max(1);
        Self { blocks, threads }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Target;

    fn device(multiprocessors: u32, wave_size: u32) -> DeviceInfo {
        DeviceInfo::new("test:0", "test", Target::new("test", wave_size), multiprocessors, 1 << 30)
    }

    #[test]
    fn a_tile_gets_a_block_until_a_limit_is_reached() {
        let blocks = |work| Geometry::derive(&device(4, 32), 256, work).blocks;
        assert_eq!(blocks(Work::items(4097, 1024)), 5);
        assert_eq!(blocks(Work::tiles(1000).per_multiprocessor(3)), 12);
        assert_eq!(blocks(Work::tiles(1 << 40)), (1 << 24) - 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4096,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn is_never_zero_and_never_past_a_limit(
            multiprocessors in prop_oneof![0..3u32, any::<u32>()],
            wave_size in prop_oneof![Just(32u32), Just(64)],
            max_launch_threads in prop_oneof![Just(u64::from(u32::MAX)), Just(u64::MAX)],
            threads in 0..3000u32,
            items in prop_oneof![0..3u64, any::<u64>(), Just(u64::MAX)],
            tile_len in prop_oneof![0..3u32, any::<u32>()],
            resident in proptest::option::of(prop_oneof![0..3u32, any::<u32>()]),
        ) {
            let mut device = device(multiprocessors, wave_size);
            device.target.max_launch_threads = max_launch_threads;
            let work = Work::items(items, tile_len);
            let work = resident.map_or(work, |blocks| work.per_multiprocessor(blocks));

            let Geometry { blocks, threads, .. } = Geometry::derive(&device, threads, work);

            prop_assert!((1..=device.target.max_blocks).contains(&blocks));
            prop_assert!((1..=device.target.max_block_threads).contains(&threads));
            prop_assert!(u64::from(blocks) * u64::from(threads) <= max_launch_threads);
            prop_assert!(u64::from(blocks) <= work.tile_count().max(1));
        }
    }
}
