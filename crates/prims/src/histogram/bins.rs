//! The bins of one channel, and the way in which kernels find a sample's bin among them.

use std::ops::Range;

use gpu_core::{DType, Error, Item, Kind, Result};
use runtime::{Slice, Stream};

use super::level::{Dyadic, Level, Value};
use crate::order::require_number;

/// Kernels count bins, edges and sums of both in 32 bits.
pub(super) const MOST_BINS: usize = 1 << 30;

/// The bins of a [`Histogram`](crate::Histogram). Each holds the samples from its edge up to, but
/// without, the next edge.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Bins<'a> {
    layout: Layout<'a>,
    pub(super) is_closed: bool,
}

#[derive(Clone, Copy, Debug)]
enum Layout<'a> {
    Even { count: usize, lower: Value, upper: Value },
    Edges(Slice<'a>),
}

impl<'a> Bins<'a> {
    /// `count` bins of one width that fill `range`. Its ends need not be of the samples' type, so
    /// `0..256` covers all of `u8`, and `0..1i128 << 64` all of `u64`.
    pub fn even(count: usize, range: Range<impl Into<Level>>) -> Self {
        let (lower, upper) = (range.start.into().0, range.end.into().0);
        Self { layout: Layout::Even { count, lower, upper }, is_closed: false }
    }

    /// The bins between neighbours in `edges`, which may have another type than the samples, and
    /// may be infinite. Only its capacity counts. If the edges fall, or one is NaN, each sample goes
    /// to an unspecified bin or to none.
    pub fn edges<T: Item>(edges: impl Into<Slice<'a, T>>) -> Self {
        Self { layout: Layout::Edges(edges.into().erase()), is_closed: false }
    }

    /// The last bin also holds the samples on its upper edge, as in `torch.histc` and NumPy.
    pub fn closed(self) -> Self {
        Self { is_closed: true, ..self }
    }

    pub(super) fn count(&self) -> usize {
        match self.layout {
            Layout::Even { count, .. } => count,
            Layout::Edges(edges) => edges.capacity().saturating_sub(1),
        }
    }

    /// Checks the bins, and picks the fastest method that is exact for samples of `dtype`.
    pub(super) fn plan(&self, stream: &Stream, dtype: DType) -> Result<Plan<'a>> {
        match self.layout {
            Layout::Edges(edges) => {
                stream.require_same(edges.stream(), "the edges")?;
                require_number("the edges", edges.dtype())?;
                Ok(Plan { edges: Some(edges), ..Plan::default() })
            }
            Layout::Even { count, lower, upper } => {
                let is_ordered = lower
                    .compare(upper)
                    .is_some_and(|order| order.is_lt() || (count == 0 && order.is_eq()));
                let (Some(from), Some(to), true) = (lower.exactly(), upper.exactly(), is_ordered)
                else {
                    return Err(Error::Invalid(format!(
                        "even bins cannot fill {lower}..{upper}; the range must rise, and its ends \
                         must be finite floats, or integers from -2^64 to 2^64"
                    )));
                };
                let plan = Plan { ends: [from, to], ..Plan::default() };
                let shifting =
                    plan.shifting(dtype, count, lower, upper).filter(|_| !self.is_closed);
                Ok(shifting.unwrap_or_else(|| plan.estimating(dtype, count, lower, upper)))
            }
        }
    }
}

/// As in `binner.cuh`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Method {
    Shift,
    Estimate,
    #[default]
    Search,
}

/// What `prepare.cu` makes a channel's binner and thresholds from.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Plan<'a> {
    pub(super) method: Method,
    pub(super) edges: Option<Slice<'a>>,
    pub(super) ends: [Dyadic; 2],
    pub(super) shift: u32,
    pub(super) first_ordinal: u64,
    pub(super) origin: f64,
    pub(super) scale: f64,
    pub(super) margin: f64,
}

/// Between this and its reciprocal, an estimate neither overflows nor loses bits, even in `f32`.
const TAME_MAGNITUDE: f64 = 1e30;

impl Plan<'_> {
    fn shifting(self, dtype: DType, count: usize, lower: Value, upper: Value) -> Option<Self> {
        let (Value::Integer(lower), Value::Integer(upper)) = (lower, upper) else { return None };
        let least = match dtype.kind() {
            Kind::Float => return None,
            Kind::Signed => -(1 << (dtype.bits() - 1)),
            _ => 0,
        };
        let first_ordinal = u64::try_from(lower - least).ok()?;
        let shift = (upper - lower).checked_div(count as i128)?.checked_ilog2()?;
        let fits = shift < dtype.bits() && u128::from(first_ordinal) >> dtype.bits() == 0;
        let method = Method::Shift;
        (fits && (count as i128) << shift == upper - lower).then_some(Self {
            method,
            shift,
            first_ordinal,
            ..self
        })
    }

    /// Kernels estimate a sample's place as `(sample - origin) * scale`.
    fn estimating(self, dtype: DType, count: usize, lower: Value, upper: Value) -> Self {
        let (origin, bins) = (lower.roughly(), count as f64);
        let scale = bins / lower.distance_to(upper);
        let magnitude = origin.abs().max(upper.roughly().abs());
        // Rounding the sample and the origin errs in proportion to `magnitude`, and all other steps
        // in proportion to the result. This is twice the sum of those errors, which also covers a
        // scale from the rounded end of a range between an integer and a float.
        let epsilon = if dtype.bits() == 64 { f64::EPSILON } else { f32::EPSILON.into() };
        let margin = epsilon * (3.0 * magnitude * scale + 6.0 * (bins + 2.0));
        let is_tame = magnitude < TAME_MAGNITUDE
            && (TAME_MAGNITUDE.recip()..TAME_MAGNITUDE).contains(&scale)
            && margin < bins;
        let method = if is_tame { Method::Estimate } else { Method::Search };
        Self { method, origin, scale, margin, ..self }
    }
}
