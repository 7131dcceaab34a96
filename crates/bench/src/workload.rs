//! The table of workloads.

use warpwave::DType::{F32, U8, U32, U64};

use crate::algorithm::{
    Algorithm, Histogram, InclusiveSum, MergeKeys, SelectFlagged, SortKeys, SortPairs, Sum,
};
use crate::by_key::SumByKey;
use crate::data::{Distribution, Pattern};
use crate::merge_sort::{SortByComparator, SortSegments};
use crate::segmented::Lengths::{Every, Pareto};
use crate::segmented::SumSegments;
use crate::top_k::TopPairs;

/// A problem, and how fast it should be solved.
#[derive(Clone, Copy)]
pub struct Workload {
    /// The name on the command line and in reports.
    pub id: &'static str,
    /// The call and its data.
    pub algorithm: &'static dyn Algorithm,
    /// It has 2 to the power of this many items.
    pub log_len: u32,
    /// The least that the peer's time over ours should be, on an H200.
    pub floor: f64,
    /// The ratio to aim for.
    pub goal: f64,
}

const fn row(
    id: &'static str,
    algorithm: &'static dyn Algorithm,
    log_len: u32,
    floor: f64,
    goal: f64,
) -> Workload {
    Workload { id, algorithm, log_len, floor, goal }
}

/// Every workload, in the order of the report.
pub static WORKLOADS: &[Workload] = &[
    row("sort-u32", &SortKeys(Distribution::uniform(U32)), 28, 1.5, 2.0),
    row("sort-u64", &SortKeys(Distribution::uniform(U64)), 28, 2.5, 3.5),
    row("sort-f32", &SortKeys(Distribution::Normal), 28, 1.15, 1.7),
    row("sort-narrow", &SortKeys(Distribution::Uniform(U64, 20)), 28, 2.2, 4.0),
    row("pairs-u32", &SortPairs(Distribution::uniform(U32)), 28, 1.1, 1.5),
    row("pairs-u64", &SortPairs(Distribution::uniform(U64)), 28, 2.0, 2.7),
    row("sort-64k", &SortKeys(Distribution::uniform(U32)), 16, 1.3, 2.5),
    row("sort-1m", &SortKeys(Distribution::uniform(U32)), 20, 1.1, 2.0),
    row("segsort-32", &SortSegments(Every(32)), 26, 2.5, 5.0),
    row("segsort-1k", &SortSegments(Every(1 << 10)), 26, 4.0, 8.0),
    row("segsort-128k", &SortSegments(Every(1 << 17)), 26, 1.5, 2.5),
    row("segsort-pareto", &SortSegments(Pareto), 26, 3.0, 6.0),
    row("segsum-pareto", &SumSegments(Pareto), 26, 10.0, 25.0),
    row("reduce", &Sum(F32), 28, 0.98, 1.03),
    row("scan", &InclusiveSum(F32), 28, 1.03, 1.28),
    row("select", &SelectFlagged { items: U32, one_in: 2 }, 28, 1.25, 1.6),
    row("reduce-by-key", &SumByKey(Distribution::patterned(U32, Pattern::Runs(8))), 28, 1.05, 1.4),
    row("merge", &MergeKeys(Distribution::uniform(U32)), 28, 1.0, 1.1),
    row("merge-sort", &SortByComparator(Pattern::Uniform), 28, 1.1, 1.8),
    row("histogram", &Histogram(U8, Pattern::Uniform), 28, 1.0, 1.8),
    row("topk", &TopPairs { keys: Distribution::Normal, k: 1024, peer_sorts: false }, 28, 1.4, 2.0),
];
