use warpwave::tensor::ops::Unique;

use super::sample::*;

/// Checks a call on `x`, whose `parts` are the row-major indices of what it compares.
fn check(x: &Sample, rng: &mut Rng, dim: Option<(usize, isize)>, parts: &[Vec<usize>]) {
    let (view, sorts) = (x.view(), rng.bool());
    let key = |part: usize| parts[part].iter().map(|&at| number(x.elements.items[at]));
    let mut order: Vec<_> = (0..parts.len()).collect();
    if sorts {
        order.sort_by(|&a, &b| {
            let mut orders = key(a).zip(key(b)).map(|(a, b)| a.nan_last_cmp(b));
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
    }
    let runs: Vec<_> = order.chunk_by(|&a, &b| key(a).eq(key(b))).collect();

    let (dim, name) = dim.unzip();
    let wanted = (rng.bool(), rng.bool());
    let options = Unique::new().inverse(wanted.0).counts(wanted.1).dim(name);
    let call = if sorts { ops::unique } else { ops::unique_consecutive };
    let found = call(&view, options, view.stream()).unwrap();

    let sizes = dim.map_or(vec![runs.len()], |dim| x.sizes_with(&[dim], Some(runs.len())));
    let row = |at: usize| {
        x.elements.gather(&runs.iter().map(|run| parts[run[0]][at]).collect::<Vec<_>>())
    };
    let rows: Vec<_> = (0..parts.first().map_or(0, Vec::len)).map(row).collect();
    let values = from_rows(x.desc.dtype(), &sizes, dim.unwrap_or(0), &rows);
    assert_computed(&found.values, &sizes, &values, x);
    assert_eq!((found.inverse.is_some(), found.counts.is_some()), wanted);
    if let Some(inverse) = &found.inverse {
        let mut wanted = vec![0; parts.len()];
        for (number, run) in runs.iter().enumerate() {
            run.iter().for_each(|&part| wanted[part] = number);
        }
        let sizes = dim.map_or(x.sizes().to_vec(), |_| vec![parts.len()]);
        assert_result(inverse, &sizes, &indices(&wanted), x);
    }
    if let Some(counts) = &found.counts {
        let wanted: Vec<_> = runs.iter().map(|run| run.len()).collect();
        assert_result(counts, &[runs.len()], &indices(&wanted), x);
    }
}

#[apply(every_device)]
fn elements_are_grouped(device: Device) {
    for_seeds(&device, 30, |stream, rng| {
        let sizes = if rng.u8(..10) == 0 { vec![90, 100] } else { any_sizes(rng) };
        let pattern = rng.choice([Pattern::Wild, Pattern::Small, Pattern::Small]).unwrap();
        let x = Sample::random(stream, rng, DType::F32, &sizes, pattern);
        check(&x, rng, None, &x.groups(&[]));
    });
}

#[apply(every_device)]
fn slices_are_grouped(device: Device) {
    for_seeds(&device, 24, |stream, rng| {
        let mut sizes: Vec<_> = (0..rng.usize(..3)).map(|_| rng.usize(1..5)).collect();
        let dim = rng.usize(..=sizes.len());
        sizes.insert(dim, rng.choice([0, 1, 9, 40, 40]).unwrap());
        // Few elements differ, so slices repeat, or differ in one place only.
        let rare = |_| [-1.0, 3.0, -0.0].get(rng.usize(..20)).copied().unwrap_or(0.0);
        let elements: Vec<_> = (0..sizes.iter().product()).map(rare).collect();
        let x = Sample::strewn(stream, rng, &sizes, &numbers(DType::F32, &elements));
        let others: Vec<_> = (0..sizes.len()).filter(|&other| other != dim).collect();
        check(&x, rng, Some((dim, dim as isize)), &x.groups(&others));
    });
}

#[test]
fn slices_with_a_nan_are_distinct() {
    let stream = shared("emu:wave32").stream().unwrap();
    let x = Sample::dense(&stream, DType::F32, &[2, 2], &[1.0, f64::NAN, 1.0, f64::NAN]);
    for call in [ops::unique, ops::unique_consecutive] {
        let found = call(&x.view(), Unique::new().dim(0), &stream).unwrap();
        assert_result(&found.values, &[2, 2], &x.elements, &x);
    }
}
