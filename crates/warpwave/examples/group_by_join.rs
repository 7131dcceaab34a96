//! Runs a query with a filter, a join and a group-by on random tables, and checks it against the host:
//!
//! ```sql
//! SELECT tag, COUNT(*), SUM(cents) FROM sales JOIN tags USING (product)
//! WHERE cents >= 1000 GROUP BY tag ORDER BY tag
//! ```

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use warpwave::prims::func::BinaryMap;
use warpwave::prims::{self, Sort, op, pred};
use warpwave::{Buffer, Stream};

const LEAST_CENTS: u64 = 1000;

/// A product, and a sale's cents or one of its tags. A product has any number of both.
type Table = (Vec<u32>, Vec<u64>);

fn main() -> Result<()> {
    let table = |len, values| -> Table {
        (0..len).map(|_| (fastrand::u32(..500), fastrand::u64(..values))).unzip()
    };
    let (sales, tags) = (table(20_000, 5000), table(1000, 8));
    let device = warpwave::open("auto")?;
    let groups = query(&device.stream()?, &sales, &tags)?;

    println!("tag  sales      cents   on {device}");
    for (tag, (count, cents)) in &groups {
        println!("{tag:>3} {count:>6} {cents:>10}");
    }
    ensure!(groups == on_host(&sales, &tags), "the groups are wrong");
    println!("The groups match the host's.");
    Ok(())
}

/// Each tag, with the number and the sum of its sales.
fn query(stream: &Stream, sales: &Table, tags: &Table) -> Result<Vec<(u64, (u64, u64))>> {
    let (sold, cents) = (stream.upload(&sales.0)?, stream.upload(&sales.1)?);
    let (mut tagged, mut tags) = (stream.upload(&tags.0)?, stream.upload(&tags.1)?);

    // WHERE. The number of rows that pass stays on the device.
    let sold = prims::select(&sold, pred::on(&cents, pred::ge(LEAST_CENTS)))?;
    let cents = prims::select(&cents, pred::ge(LEAST_CENTS))?;

    Sort::new().run_pairs_in_place(&mut tagged, &mut tags)?;
    let (sale_rows, tag_rows) = join(&sold, &tagged)?;
    let (mut tags, mut cents) =
        (prims::gather(&tags, &tag_rows)?, prims::gather(&cents, &sale_rows)?);

    // GROUP BY. After a sort, each group is a run.
    Sort::new().run_pairs_in_place(&mut tags, &mut cents)?;
    let (_, counts) = prims::run_length_encode(&tags)?;
    let (tags, sums) = prims::reduce_by_key(&tags, &cents, op::Sum)?;
    let totals = counts.to_vec()?.into_iter().zip(sums.to_vec()?);
    Ok(tags.to_vec()?.into_iter().zip(totals).collect())
}

/// The row of `left` and the row of `right`, which is sorted, for every pair of equal keys.
fn join(left: &Buffer<u32>, right: &Buffer<u32>) -> Result<(Buffer<u64>, Buffer<u64>)> {
    let (begins, ends) = (prims::lower_bound(right, left)?, prims::upper_bound(right, left)?);
    let matches = prims::transform_binary(&ends, &begins, &BinaryMap::difference())?;
    // The only wait before the results: it tells how much room the pairs need.
    let pairs = prims::reduce(&matches, op::Sum)?.read()?.try_into()?;
    let (left_rows, ranks) = prims::expand(&matches, pairs)?;
    let firsts = prims::gather(&begins, &left_rows)?;
    Ok((left_rows, prims::transform_binary(&firsts, &ranks, &BinaryMap::sum())?))
}

fn on_host(sales: &Table, tags: &Table) -> Vec<(u64, (u64, u64))> {
    let mut tags_of: BTreeMap<u32, Vec<u64>> = BTreeMap::new();
    for (&product, &tag) in tags.0.iter().zip(&tags.1) {
        tags_of.entry(product).or_default().push(tag);
    }
    let mut groups: BTreeMap<u64, (u64, u64)> = BTreeMap::new();
    for (product, &cents) in sales.0.iter().zip(&sales.1).filter(|sale| *sale.1 >= LEAST_CENTS) {
        for &tag in tags_of.get(product).into_iter().flatten() {
            let (count, sum) = groups.entry(tag).or_default();
            (*count, *sum) = (*count + 1, *sum + cents);
        }
    }
    groups.into_iter().collect()
}
