//! Counting samples in bins.

mod bins;
mod launch;
mod level;

use gpu_core::{Error, Item, Result};
use runtime::{AsSlice, AsSliceMut, Buffer};

pub use self::bins::Bins;
use self::bins::MOST_BINS;
pub use self::level::Level;

/// The most samples in a pixel. A thread holds 16 bytes of each channel.
const MOST_CHANNELS: usize = 8;

/// How many of `samples` fall into each of `bins`. See [`Histogram`].
///
/// ```
/// # use warpwave::prims::{self, Bins};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let samples = stream.upload(&[0.5f32, 2.0, 2.5, 3.0, f32::NAN])?;
/// assert_eq!(prims::histogram(&samples, Bins::even(3, 0..3))?.to_vec()?, [1, 0, 2]);
/// assert_eq!(prims::histogram(&samples, Bins::even(3, 0..3).closed())?.to_vec()?, [1, 0, 3]);
/// let edges = stream.upload(&[f64::NEG_INFINITY, 2.25, 10.0])?;
/// assert_eq!(prims::histogram(&samples, Bins::edges(&edges))?.to_vec()?, [2, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn histogram<T: Item>(samples: impl AsSlice<T>, bins: Bins<'_>) -> Result<Buffer<u64>> {
    Histogram::new(bins).run(samples)
}

/// How often each integer below `bins` occurs in `values`. It is the [`histogram`] of
/// `Bins::even(bins, 0..bins)`, so other values are ignored.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let values = stream.upload(&[2i64, 0, 2, -1, 7])?;
/// assert_eq!(warpwave::prims::bincount(&values, 4)?.to_vec()?, [1, 0, 2, 0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn bincount<T: Item>(values: impl AsSlice<T>, bins: usize) -> Result<Buffer<u64>> {
    histogram(values, Bins::even(bins, 0..bins))
}

/// A histogram of integers or floats, in one channel or several. Bools count as their bytes.
///
/// It is exact: a sample's bin is the one that real numbers would give, for every type. NaNs and
/// samples outside all bins are ignored. There can be up to 2^30 bins in all. Scratch is 64 bytes
/// for each channel and at most one sample's size for each edge.
///
/// ```
/// # use warpwave::prims::{Bins, Histogram};
/// # let stream = warpwave::open("auto")?.stream()?;
/// // Two rows of two pixels, with a byte of padding after each row. The third channel is left out.
/// let image = stream.upload(&[0u8, 10, 9, 255, 90, 9, 0, 200, 70, 9, 130, 80, 9, 0])?;
/// let channels = [Some(Bins::even(2, 0..256)), Some(Bins::even(3, 0..90)), None];
/// let counts = Histogram::channels(&channels).region(2, 2, 7).run(&image)?;
/// assert_eq!(counts.to_vec()?, [1, 3, /* channel 1 */ 1, 0, 2]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Histogram<'a> {
    channels: Vec<Option<Bins<'a>>>,
    region: Option<Region>,
}

#[derive(Clone, Copy, Debug)]
struct Region {
    width: usize,
    height: usize,
    row_stride: usize,
}

impl<'a> Histogram<'a> {
    /// A histogram of all samples.
    pub fn new(bins: Bins<'a>) -> Self {
        Self::channels(&[Some(bins)])
    }

    /// Samples are pixels of up to 8 interleaved channels. Each channel has its own bins, or is
    /// left out. The counts of one channel follow those of the one before. A pixel that the
    /// samples' length cuts short is ignored.
    pub fn channels(channels: &[Option<Bins<'a>>]) -> Self {
        Self { channels: channels.to_vec(), region: None }
    }

    /// Counts only `height` rows of `width` pixels. A row starts `row_stride` samples after the one
    /// before, and rows may not overlap.
    pub fn region(self, width: usize, height: usize, row_stride: usize) -> Self {
        Self { region: Some(Region { width, height, row_stride }), ..self }
    }

    /// Gives the counts in a new buffer.
    pub fn run<T: Item>(&self, samples: impl AsSlice<T>) -> Result<Buffer<u64>> {
        let mut counts = samples.as_slice().stream().alloc(self.bin_count()?)?;
        self.run_into(samples, &mut counts)?;
        Ok(counts)
    }

    /// Overwrites `counts`, which has an item for each bin. It is of `u32`, `i32`, `u64` or `i64`,
    /// and the number of pixels must fit.
    pub fn run_into<T: Item, Count: Item>(
        &self,
        samples: impl AsSlice<T>,
        mut counts: impl AsSliceMut<Count>,
    ) -> Result<()> {
        launch::queue(self, samples.as_slice().erase(), counts.as_slice_mut().erase())
    }

    /// The bins of all channels, if their number and that of the channels are within the limits.
    fn bin_count(&self) -> Result<usize> {
        let channels = self.channels.len();
        let bins = self.channels.iter().flatten().map(Bins::count).fold(0, usize::saturating_add);
        if (1..=MOST_CHANNELS).contains(&channels) && bins <= MOST_BINS {
            return Ok(bins);
        }
        Err(Error::Invalid(format!(
            "a histogram cannot have {bins} bins in {channels} channels; it takes up to \
             {MOST_BINS} bins, in 1 to {MOST_CHANNELS} channels"
        )))
    }

    /// The pixels to count, among `capacity` samples.
    fn checked_region(&self, capacity: usize) -> Result<Region> {
        let channels = self.channels.len();
        let whole = Region { width: capacity / channels, height: 1, row_stride: capacity };
        let region @ Region { width, height, row_stride } = self.region.unwrap_or(whole);
        let row_len = width as u128 * channels as u128;
        let end = (height.saturating_sub(1) as u128 * row_stride as u128).saturating_add(row_len);
        let is_empty = width == 0 || height == 0;
        if !is_empty && (end > capacity as u128 || row_len > row_stride as u128) {
            return Err(Error::Invalid(format!(
                "{height} rows of {row_len} samples, {row_stride} apart, must lie within the \
                 {capacity} samples and not overlap; the row stride counts samples, not bytes"
            )));
        }
        Ok(Region { row_stride: row_stride.min(capacity), ..region })
    }
}
