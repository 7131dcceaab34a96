//! What the sweep times: each algorithm, at each width, on the data that matters to it.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use warpwave::DType::{self, F16, F32, F64, U8, U16, U32, U64};

use crate::algorithm::{
    Algorithm, Argsort, Histogram, InclusiveSum, MergeKeys, SelectFlagged, SortKeys, SortPairs, Sum,
};
use crate::by_key::{RunLengths, SumByKey};
use crate::data::{Distribution, Pattern};
use crate::merge_sort::{SortByComparator, SortSegments};
use crate::segmented::{Lengths, SumSegments};
use crate::top_k::TopPairs;

const WIDTHS: [u32; 4] = [1, 2, 4, 8];

/// The data that is made to fool an algorithm's guess: the radix sort's sample and its plan.
/// Top-k draws its sample afresh in each call, so no data can fool it.
pub(super) const DECEPTIVE: [&str; 2] = ["hidden-bucket", "twin-bytes"];

type Data = (&'static str, Pattern);

const UNIFORM: Data = ("uniform", Pattern::Uniform);
const NORMAL: Data = ("normal", Pattern::Normal);
const ZIPF: Data = ("zipf", Pattern::Zipf);
const ALL_EQUAL: Data = ("all-equal", Pattern::AllEqual);
const SORTED: Data = ("sorted", Pattern::Sorted);
const REVERSED: Data = ("reversed", Pattern::Reversed);

const KEYS: &[Data] = &[
    UNIFORM,
    NORMAL,
    ZIPF,
    ("hashed-zipf", Pattern::HashedZipf),
    ("few-valued", Pattern::FewValued),
    ALL_EQUAL,
    SORTED,
    REVERSED,
    ("clustered", Pattern::Clustered),
    (DECEPTIVE[0], Pattern::HiddenBucket),
    (DECEPTIVE[1], Pattern::TwinBytes),
];

const RUNS: &[Data] = &[
    ("runs-of-8", Pattern::Runs(8)),
    ("runs-of-1", Pattern::Runs(1)),
    ("runs-of-100", Pattern::Runs(100)),
    ALL_EQUAL,
];

/// Runs stand for segments of one length, and Zipf for Pareto lengths.
const SEGMENTS: &[Data] = &[
    ("pareto", Pattern::Zipf),
    ("every-4", Pattern::Runs(4)),
    ("every-18", Pattern::Runs(18)),
    ("every-100", Pattern::Runs(100)),
    ("every-5000", Pattern::Runs(5000)),
    ("every-200000", Pattern::Runs(200_000)),
];

const FLAGS: &[Data] = &[
    ("keep-half", Pattern::Flags(2)),
    ("keep-all", Pattern::Flags(1)),
    ("keep-few", Pattern::Flags(100)),
];

/// The algorithms of the sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Call {
    /// The radix sort of keys.
    Sort,
    /// The same with values of 4 bytes, or of 8 beside keys of 8.
    Pairs,
    /// The sort of `u32` indices alone, which the peer does as pairs.
    Argsort,
    /// The sort of keys by a comparator.
    MergeSort,
    /// The sort of pairs in segments.
    Segsort,
    /// The sums of segments.
    Segsum,
    /// The top 1024 pairs, or the top quarter if that is less.
    Topk,
    /// The same with 16384, which the peer sorts too.
    TopkMany,
    Scan,
    Select,
    Reduce,
    ReduceByKey,
    RunLengths,
    Merge,
    Histogram,
}

impl Call {
    pub(super) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// The peer has some calls for one type only.
    pub(super) fn widths(self) -> &'static [u32] {
        if matches!(self, Self::Argsort | Self::MergeSort | Self::Segsort | Self::Segsum) {
            &[4]
        } else {
            &WIDTHS
        }
    }

    /// The host makes the offsets of segments, which takes too long for more items.
    pub(super) fn most_items(self) -> usize {
        if matches!(self, Self::Segsort | Self::Segsum) { 1 << 27 } else { usize::MAX }
    }

    /// The first is the typical one.
    fn data(self) -> &'static [Data] {
        match self {
            Self::Sort | Self::Pairs | Self::Topk => KEYS,
            Self::Argsort => &[UNIFORM, NORMAL, ZIPF],
            Self::MergeSort => &[UNIFORM, ZIPF, ALL_EQUAL, SORTED, REVERSED],
            Self::Segsort | Self::Segsum => SEGMENTS,
            Self::TopkMany => &[UNIFORM, NORMAL, ALL_EQUAL],
            Self::Scan | Self::Reduce => &[UNIFORM],
            Self::Select => FLAGS,
            Self::ReduceByKey | Self::RunLengths => RUNS,
            Self::Merge => &[UNIFORM, ALL_EQUAL],
            Self::Histogram => &[UNIFORM, ZIPF, ALL_EQUAL],
        }
    }

    fn algorithm(self, width: u32, pattern: Pattern) -> Box<dyn Algorithm> {
        let of_width = |types: [DType; 4]| types[width.ilog2() as usize];
        let unsigned = of_width([U8, U16, U32, U64]);
        let key = if pattern == Pattern::Normal { of_width([U8, F16, F32, F64]) } else { unsigned };
        let (keys, summand) =
            (Distribution::patterned(key, pattern), of_width([U8, U16, F32, U64]));
        let lengths = match pattern {
            Pattern::Runs(len) => Lengths::Every(len as usize),
            _ => Lengths::Pareto,
        };
        match self {
            Self::Sort => Box::new(SortKeys(keys)),
            Self::Pairs => Box::new(SortPairs(keys)),
            Self::Argsort => Box::new(Argsort(keys)),
            Self::MergeSort => Box::new(SortByComparator(pattern)),
            Self::Segsort => Box::new(SortSegments(lengths)),
            Self::Segsum => Box::new(SumSegments(lengths)),
            Self::Topk => Box::new(TopPairs { keys, k: 1 << 10, peer_sorts: false }),
            Self::TopkMany => Box::new(TopPairs { keys, k: 1 << 14, peer_sorts: true }),
            Self::Scan => Box::new(InclusiveSum(summand)),
            Self::Select => {
                let one_in = if let Pattern::Flags(one_in) = pattern { one_in } else { 1 };
                Box::new(SelectFlagged { items: unsigned, one_in })
            }
            Self::Reduce => Box::new(Sum(summand)),
            Self::ReduceByKey => Box::new(SumByKey(keys)),
            Self::RunLengths => Box::new(RunLengths(keys)),
            Self::Merge => Box::new(MergeKeys(keys)),
            Self::Histogram => Box::new(Histogram(unsigned, pattern)),
        }
    }

    /// The bytes of the inputs for each item.
    pub(super) fn input_bytes(self, width: u32) -> u32 {
        match self {
            Self::Pairs | Self::Argsort | Self::Segsort => width + width.max(4),
            Self::Topk | Self::TopkMany => 2 * width,
            Self::Select => width + 1,
            Self::ReduceByKey => width + 4,
            _ => width,
        }
    }

    /// The scratch that a call may take beyond a fixed amount, in hundredths of its inputs.
    pub(super) fn scratch_percent(self) -> u64 {
        if matches!(
            self,
            Self::Sort | Self::Pairs | Self::Argsort | Self::MergeSort | Self::Segsort
        ) {
            110
        } else {
            1
        }
    }
}

/// What is timed at each size.
pub(super) struct Series {
    pub(super) call: Call,
    /// The bytes of a key.
    pub(super) width: u32,
    pub(super) data: &'static str,
    /// Whether it has its algorithm's first kind of data.
    pub(super) is_typical: bool,
    pub(super) algorithm: Box<dyn Algorithm>,
}

pub(super) fn all() -> Vec<Series> {
    let mut series = Vec::new();
    for &call in Call::value_variants() {
        for &width in call.widths() {
            for (position, &(data, pattern)) in call.data().iter().enumerate() {
                let algorithm = call.algorithm(width, pattern);
                series.push(Series { call, width, data, is_typical: position == 0, algorithm });
            }
        }
    }
    series
}

pub(super) fn data_names() -> Vec<&'static str> {
    let data = Call::value_variants().iter().flat_map(|call| call.data());
    let mut names: Vec<_> = data.map(|&(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    names
}
