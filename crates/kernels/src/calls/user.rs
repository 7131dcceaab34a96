//! The calls with users' functions and types.

use warpwave::prims::func::{BinaryMap, Map};
use warpwave::prims::op::Operator;
use warpwave::prims::pred::Predicate;
use warpwave::prims::{self, AdjacentDifference, Merge, Reduce, Scan, Sort, op};
use warpwave::{Buffer, CustomType, DType, Dyn, Result, Stream};

/// A struct of `$len` items, in C++ the array `at`.
macro_rules! array {
    ($name:literal, $item:ty, $len:literal) => {
        DType::Custom(
            &const {
                let definition =
                    concat!("struct ", $name, " { ", stringify!($item), " at[", $len, "]; };");
                // SAFETY: it is a plain struct.
                unsafe { CustomType::new::<[$item; $len]>($name, definition) }
            },
        )
    };
}

/// Structs whose size is odd, no power of two, and the largest.
const STRUCTS: [DType; 4] = [
    array!("Bytes3", u8, 3),
    array!("Bytes12", f32, 3),
    array!("Bytes24", u64, 3),
    array!("Bytes64", u64, 8),
];

pub(super) fn numbers(items: &Buffer) -> Result<()> {
    let zero = Dyn::from_bits(items.dtype(), 0);
    let mut output = Buffer::like(items, items.dtype())?;
    prims::sequence(&mut output, zero, zero)?;
    AdjacentDifference::right().run_in_place(&mut output)?;
    prims::reduce(items, op::Product)?;
    let widen = Map::cast().returning(DType::I64);
    Reduce::new(op::BitXor).map(&widen).run(items)?;
    Scan::inclusive(op::Sum).map(&widen).run(items)?;
    // SAFETY: it is arithmetic on floats.
    let math = unsafe { Map::new("pow(fabs(f32(x)), 0.5f) + tanh(sqrt(exp(log(1.0 + x))))") };
    prims::transform(items, &math.returning(DType::F16))?;
    any_type(items, "max(a, b)")
}

pub(super) fn structs(stream: &Stream) -> Result<()> {
    let keys = stream.alloc::<u64>(1 << 22)?;
    for dtype in STRUCTS.into_iter().chain([DType::U128]) {
        let mut items: Buffer = Buffer::like(&keys, dtype)?;
        any_type(&items, "bit_cast<Vector<u8, sizeof(a)>>(a)[0] == 0 ? b : a")?;
        Merge::new().run_pairs(&keys, &items, &keys, &items)?;
        Sort::new().run_pairs_in_place(keys.as_slice().to_buffer()?, &mut items)?;
    }
    Ok(())
}

fn any_type(items: &Buffer, either: &'static str) -> Result<()> {
    let zero = Dyn::from_bits(items.dtype(), 0);
    // SAFETY: each only looks at its operands.
    let (operator, map, predicate) = unsafe {
        (Operator::new(either, zero), BinaryMap::new(either), Predicate::new("sizeof(x) > least"))
    };
    prims::reduce(items, &operator)?;
    prims::inclusive_scan(items, &operator)?;
    prims::select(items, predicate.arg("least", 1u8))?;
    let mut output = prims::transform_binary(items, items, &map)?;
    prims::fill(&mut output, zero)?;
    AdjacentDifference::left().by(&map).run_in_place(&mut output)
}
