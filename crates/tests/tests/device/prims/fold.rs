//! The plain reference for reduce and scan.

use warpwave::prims::op::Op;

use crate::support::data::{Number, from_f64, is_nan, number};
use crate::support::*;

pub(super) const OPS: [Op; 3] = [op::Sum, op::Min, op::Max];

/// Data on which `op` has one right answer however its terms are grouped.
pub(super) fn exact_pattern(dtype: DType, op: Op, wanted: Pattern) -> Pattern {
    if op == op::Sum && dtype.kind() == Kind::Float { Pattern::Small } else { wanted }
}

pub(super) fn identity(dtype: DType, op: Op) -> Dyn {
    let sign = 1 << (dtype.bits() - 1);
    match (op, dtype.kind()) {
        (op::Min, Kind::Float) => from_f64(dtype, f64::INFINITY),
        (op::Max, Kind::Float) => from_f64(dtype, f64::NEG_INFINITY),
        (op::Min, Kind::Signed) => Dyn::from_bits(dtype, sign - 1),
        (op::Max, Kind::Signed) => Dyn::from_bits(dtype, sign),
        (op::Min, _) => Dyn::from_bits(dtype, u64::MAX),
        _ => Dyn::from_bits(dtype, 0),
    }
}

/// Whether `item` replaces `best` in a search for the least or greatest.
pub(super) fn beats(op: Op, item: Dyn, best: Dyn) -> bool {
    let is_beyond =
        if op == op::Min { number(item) < number(best) } else { number(item) > number(best) };
    !is_nan(best) && (is_nan(item) || is_beyond)
}

/// `initial`, and then the result after each item.
pub(super) fn running(data: &Data, op: Op, initial: Dyn) -> Vec<Dyn> {
    let mut results = vec![initial];
    let mut exact_sum = number(initial);
    for &item in &data.items {
        let last = results[results.len() - 1];
        results.push(match (op, &mut exact_sum, number(item)) {
            (op::Sum, Number::Float(sum), Number::Float(term)) => {
                *sum += term;
                from_f64(data.dtype, *sum)
            }
            (op::Sum, ..) => Dyn::from_bits(data.dtype, last.bits().wrapping_add(item.bits())),
            _ if beats(op, item, last) => item,
            _ => last,
        });
    }
    results
}
