//! Sorts, reduces, selects and merges the numbers in a NumPy file, and writes them sorted.

mod file;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use warpwave::prims::{self, op, pred};
use warpwave::{DType, Dyn, Kind, f16};

use self::file::Array;

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [input, output] = &paths[..] else { bail!("usage: npy IN.npy OUT.npy") };
    let array = Array::read(input).with_context(|| format!("cannot read {}", input.display()))?;

    let device = warpwave::open("auto")?;
    let stream = device.stream()?;
    // The primitives take booleans as the bytes that they are.
    let dtype = if array.dtype == DType::Bool { DType::U8 } else { array.dtype };
    let mut items = stream.upload_bytes(dtype, &array.bytes)?;
    let len = items.capacity();
    println!("{len} items of {} in shape {:?}, on {device}", array.dtype, array.shape);

    let mut halves = items.to_buffer()?;
    prims::sort(&mut items)?;
    if len > 0 {
        for (name, op) in [("min", op::Min), ("max", op::Max), ("sum", op::Sum)] {
            let wraps = op == op::Sum && dtype.kind() != Kind::Float;
            let note = if wraps { format!(" (wrapped to {dtype})") } else { String::new() };
            println!("{name}: {}{note}", show(prims::reduce(&items, op)?.read()?)?);
        }

        let middle = prims::reduce(items.slice(len / 2..=len / 2)?, op::Max)?.read()?;
        let above = prims::select(&items, pred::gt(middle))?;
        let above_len = above.read_len()?;
        println!("select: {above_len} items are above the middle one, {}", show(middle)?);

        let (mut front, mut back) = halves.as_slice_mut().split_at(len / 2)?;
        prims::sort(&mut front)?;
        prims::sort(&mut back)?;
        let merged = prims::merge(front, back)?;
        ensure!(merged.to_bytes()? == items.to_bytes()?, "the merge is wrong");
        println!("merge: the two halves, sorted apart, give the same array");
    }

    let sorted = Array { dtype: array.dtype, shape: vec![len as u64], bytes: items.to_bytes()? };
    sorted.write(output).with_context(|| format!("cannot write {}", output.display()))?;
    println!("sort: wrote {}, flattened as by numpy.sort(axis=None)", output.display());
    Ok(())
}

fn show(value: Dyn) -> Result<String> {
    let unused_bits = u64::BITS - value.dtype().bits();
    Ok(match value.dtype() {
        DType::F16 => value.get::<f16>()?.to_string(),
        DType::F32 => format!("{:?}", value.get::<f32>()?),
        DType::F64 => format!("{:?}", value.get::<f64>()?),
        dtype if dtype.kind() == Kind::Signed => {
            ((value.bits() << unused_bits).cast_signed() >> unused_bits).to_string()
        }
        _ => value.bits().to_string(),
    })
}
