//! Filter, sort, group-by and join, as one graph.

use std::collections::BTreeMap;

use warpwave::prims::func::BinaryMap;

use crate::support::*;

const ORDERS: usize = 12_000;
const CUSTOMERS: u32 = 3_000;
const MOST_ADDRESSES: usize = 3;

struct Tables {
    /// Of each order.
    customers: Buffer<u32>,
    amounts: Buffer<u32>,
    days: Buffer<u32>,
    /// The customer of each address, sorted.
    residents: Buffer<u32>,
}

/// A row for each address of each customer with orders before day 100: the customer, the sum of
/// those orders, and the address.
type Rows = (Buffer<u32>, Buffer<u32>, Buffer<u64>);

fn query(tables: &Tables) -> Result<Rows> {
    let (difference, sum) = (BinaryMap::difference(), BinaryMap::sum());
    let is_early = pred::on(&tables.days, pred::lt(100));
    let mut customers = prims::select(&tables.customers, &is_early)?;
    let mut amounts = prims::select(&tables.amounts, &is_early)?;

    Sort::new().run_pairs_in_place(&mut customers, &mut amounts)?;
    let (customers, totals) = prims::reduce_by_key(&customers, &amounts, op::Sum)?;

    let begins = prims::lower_bound(&tables.residents, &customers)?;
    let ends = prims::upper_bound(&tables.residents, &customers)?;
    let matches = prims::transform_binary(&ends, &begins, &difference)?;
    let (groups, ranks) = prims::expand(&matches, tables.residents.capacity())?;
    let addresses = prims::transform_binary(prims::gather(&begins, &groups)?, &ranks, &sum)?;
    Ok((prims::gather(&customers, &groups)?, prims::gather(&totals, &groups)?, addresses))
}

#[apply(every_device)]
fn one_graph_is_replayed_at_different_selectivities(device: Device) {
    let stream = device.stream().unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    let addresses_of = |customer| vec![customer; random.usize(..=MOST_ADDRESSES)];
    let residents: Vec<u32> = (0..CUSTOMERS).flat_map(addresses_of).collect();
    let mut column = |values: std::ops::Range<u32>| -> Vec<u32> {
        (0..ORDERS).map(|_| random.u32(values.clone())).collect()
    };
    let (customers, amounts) = (column(0..CUSTOMERS), column(1..1000));
    let mut tables = Tables {
        customers: stream.upload(&customers).unwrap(),
        amounts: stream.upload(&amounts).unwrap(),
        days: stream.zeros(ORDERS).unwrap(),
        residents: stream.upload(&residents).unwrap(),
    };
    let (graph, found) = stream.capture(|| query(&tables)).unwrap();

    // Half of the orders, all, none, and one in a hundred.
    for days in [0..200, 0..100, 100..200, 0..10_000] {
        let days = column(days);
        tables.days.as_slice_mut().upload(&days).unwrap();
        graph.launch().unwrap();

        let mut totals = BTreeMap::new();
        for order in (0..ORDERS).filter(|&order| days[order] < 100) {
            *totals.entry(customers[order]).or_insert(0) += amounts[order];
        }
        let row = |(address, customer)| Some((customer, *totals.get(&customer)?, address));
        let wanted: (Vec<u32>, Vec<u32>, Vec<u64>) =
            (0..).zip(residents.iter().copied()).filter_map(row).collect();
        assert_eq!(wanted.0.is_empty(), totals.is_empty());
        let found =
            (found.0.to_vec().unwrap(), found.1.to_vec().unwrap(), found.2.to_vec().unwrap());
        assert!(found == wanted, "{} groups", totals.len());
    }
}
