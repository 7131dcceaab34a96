//! The types in which algorithms give indices.

use gpu_core::{DType, Error, Result};

/// Fails unless `dtype` is an index type in which every index of `len` items fits.
pub(crate) fn require_fit(operand: &'static str, dtype: DType, len: usize) -> Result<()> {
    let most_items: usize = match dtype {
        DType::U32 => 1 << 32,
        DType::I32 => 1 << 31,
        DType::U64 | DType::I64 => usize::MAX,
        found => {
            return Err(Error::Type { operand, found, expected: "u32, i32, u64 or i64".into() });
        }
    };
    if len <= most_items {
        return Ok(());
    }
    let expected = format!("u64 or i64, to count {len} items");
    Err(Error::Type { operand, found: dtype, expected })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_index_must_fit() {
        let fits = |dtype, len| require_fit("the indices", dtype, len).is_ok();
        assert!(fits(DType::I32, 1 << 31) && !fits(DType::I32, (1 << 31) + 1));
        assert!(fits(DType::U32, 1 << 32) && !fits(DType::U32, (1 << 32) + 1));
        assert!(fits(DType::I64, 1 << 40) && !fits(DType::U16, 1) && !fits(DType::F32, 1));
    }
}
