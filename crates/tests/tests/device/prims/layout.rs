//! Segments on the host, in every form that a call takes.

use std::ops::Range;

use warpwave::prims::Segments;

use crate::support::*;

pub(super) const INDEX_TYPES: [DType; 4] = [DType::U32, DType::I32, DType::U64, DType::I64];

/// Sizes that add up to about `total`: runs of empty, tiny, middling and huge ones.
pub(super) fn mixed_sizes(total: usize, seed: u64) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut sizes, mut steps) = (Vec::new(), 0);
    while steps < total {
        let longest = [0, 3, 40, 700, total / 2][random.usize(..5)];
        for _ in 0..random.usize(1..=(total / 8 / (longest + 1)).max(1)) {
            sizes.push(random.usize(..=longest));
            steps += sizes[sizes.len() - 1] + 1;
        }
    }
    sizes
}

enum Form {
    Rows(usize),
    Offsets(Buffer),
    Ranges(Buffer, Buffer),
}

pub(super) struct Layout {
    pub(super) ranges: Vec<Range<usize>>,
    /// The length of the items.
    pub(super) len: usize,
    form: Form,
}

impl Layout {
    pub(super) fn rows(count: usize, row_len: usize) -> Self {
        let ranges = (0..count).map(|row| row * row_len..(row + 1) * row_len).collect();
        Self { ranges, len: count * row_len, form: Form::Rows(row_len) }
    }

    /// With items before the first segment and after the last.
    pub(super) fn offsets(stream: &Stream, dtype: DType, sizes: &[usize]) -> Self {
        let mut offsets = vec![3];
        sizes.iter().for_each(|size| offsets.push(offsets[offsets.len() - 1] + size));
        let ranges = offsets.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let form = Form::Offsets(Data::indices(dtype, &offsets).upload(stream));
        Self { ranges, len: offsets[sizes.len()] + 2, form }
    }

    pub(super) fn ranges(
        stream: &Stream,
        dtype: DType,
        ranges: Vec<Range<usize>>,
        len: usize,
    ) -> Self {
        let (begins, ends): (Vec<_>, Vec<_>) = ranges.iter().map(|r| (r.start, r.end)).unzip();
        let [begins, ends] = [begins, ends].map(|each| Data::indices(dtype, &each).upload(stream));
        Self { ranges, len, form: Form::Ranges(begins, ends) }
    }

    /// Ranges with gaps between them, in a random order.
    pub(super) fn scattered(stream: &Stream, dtype: DType, sizes: &[usize], seed: u64) -> Self {
        let (ranges, len) = scatter(sizes, seed);
        Self::ranges(stream, dtype, ranges, len)
    }

    /// One of the three forms, with about `total` items and segments.
    pub(super) fn any(stream: &Stream, total: usize, seed: u64) -> Self {
        let (dtype, sizes) = (INDEX_TYPES[seed as usize / 3 % 4], mixed_sizes(total, seed));
        let row_len = [1, 7, 300, total / 2 + 1][seed as usize / 3 % 4];
        match seed % 3 {
            0 => Self::offsets(stream, dtype, &sizes),
            1 => Self::scattered(stream, dtype, &sizes, seed),
            _ => Self::rows(total.div_ceil(row_len), row_len),
        }
    }

    pub(super) fn segments(&self) -> Segments<'_> {
        match &self.form {
            Form::Rows(row_len) => Segments::Rows(*row_len),
            Form::Offsets(offsets) => Segments::offsets(offsets),
            Form::Ranges(begins, ends) => Segments::ranges(begins, ends),
        }
    }
}

/// A range of each size, placed in a random order with gaps, and a length that holds them.
pub(super) fn scatter(sizes: &[usize], seed: u64) -> (Vec<Range<usize>>, usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut order: Vec<_> = (0..sizes.len()).collect();
    random.shuffle(&mut order);
    let (mut ranges, mut len) = (vec![0..0; sizes.len()], 0);
    for segment in order {
        ranges[segment] = len..len + sizes[segment];
        len += sizes[segment] + random.usize(..3);
    }
    (ranges, len)
}
