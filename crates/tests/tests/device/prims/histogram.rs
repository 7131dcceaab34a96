use std::ops::Range;

use num_rational::BigRational;
use num_traits::ToPrimitive;
use warpwave::prims::{Bins, Histogram, Level};

use crate::support::data::{Number, from_f64, number};
use crate::support::*;

/// The value as a fraction, unless it is NaN or infinite.
fn fraction(number: Number) -> Option<BigRational> {
    match number {
        Number::Integer(value) => Some(BigRational::from_integer(value.into())),
        Number::Float(value) => BigRational::from_float(value),
    }
}

fn whole(value: usize) -> BigRational {
    BigRational::from_integer(value.into())
}

fn level(number: Number) -> Level {
    match number {
        Number::Integer(value) => value.into(),
        Number::Float(value) => value.into(),
    }
}

fn integers(range: Range<i128>) -> [Number; 2] {
    [range.start, range.end].map(Number::Integer)
}

fn floats(range: Range<f64>) -> [Number; 2] {
    [range.start, range.end].map(Number::Float)
}

/// Wild samples, and the values of `dtype` that are next to some of the edges.
fn samples_around(dtype: DType, bins: usize, [lower, upper]: &[BigRational; 2]) -> Data {
    let mut samples = Data::new(dtype, 40, Pattern::Wild, bins as u64);
    for step in [0, 1, bins / 3, bins / 2, bins * 7 / 10, bins - 1, bins] {
        let edge = lower + (upper - lower) * whole(step) / whole(bins);
        let nearest = match dtype.kind() {
            Kind::Float => from_f64(dtype, edge.to_f64().unwrap()).bits(),
            _ => edge.to_integer().to_i128().unwrap_or(0) as u64,
        };
        let neighbour = |offset| Dyn::from_bits(dtype, nearest.wrapping_add_signed(offset));
        samples.items.extend((-2..=2).map(neighbour));
    }
    samples
}

fn check_even(stream: &Stream, dtype: DType, bins: usize, ends: [Number; 2], is_closed: bool) {
    let exact = ends.map(|end| fraction(end).unwrap());
    let (samples, [lower, upper]) = (samples_around(dtype, bins, &exact), exact);
    let mut wanted = vec![0; bins];
    let scale = whole(bins) / (&upper - &lower);
    for sample in samples.items.iter().filter_map(|&item| fraction(number(item))) {
        if is_closed && sample == upper {
            wanted[bins - 1] += 1;
        } else if lower <= sample && sample < upper {
            wanted[((sample - &lower) * &scale).to_integer().to_usize().unwrap()] += 1;
        }
    }
    let even = Bins::even(bins, level(ends[0])..level(ends[1]));
    let found =
        prims::histogram(samples.upload(stream), if is_closed { even.closed() } else { even });
    let context = format!("{dtype} in {bins} bins over {ends:?}, {is_closed}");
    Data::indices(DType::U64, &wanted).assert_in(found.unwrap().erase(), &context);
}

#[apply(every_device)]
fn even_bins_are_exact_for_every_type(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in NUMBERS {
        let (values, half) = (1 << dtype.bits(), 1 << (dtype.bits() - 1));
        let cases = [
            (256, integers(0..values)),
            (64, integers(-half..half)),
            (300, integers(-half..values)),
            (7, integers(values - 20..values - 1)),
            (1, integers(-(1 << 64)..1 << 64)),
            (100, integers(3..103)),
            (30, integers(0..10)),
            (300, floats(-0.7..2.3)),
            (10, floats(0.0..1.0)),
            (6, floats(-1e-7..100.0)),
            (50, floats(1000.0..1000.001)),
        ];
        for (bins, ends) in cases {
            check_even(&stream, dtype, bins, ends, false);
            check_even(&stream, dtype, bins, ends, true);
        }
    }
}

#[apply(every_device)]
fn ranges_at_the_limits_of_floats_are_exact(device: Device) {
    let stream = device.stream().unwrap();
    let least = f64::from_bits(1);
    for range in [f64::MIN..f64::MAX, -least..4.0 * least, least..3.0, -1e-44..1e-40, -1e39..1e5] {
        check_even(&stream, DType::F64, 3, floats(range.clone()), true);
        check_even(&stream, DType::F32, 6, floats(range), false);
    }
}

#[apply(every_device)]
fn a_range_may_run_between_an_integer_and_a_float(device: Device) {
    let stream = device.stream().unwrap();
    let (big, rounded) = (Number::Integer((1 << 60) + 1), Number::Float(2f64.powi(60)));
    let rising = [
        [Number::Float(0.5), Number::Integer(10)],
        [Number::Integer(-3), Number::Float(0.5)],
        [rounded, big],
        [Number::Integer((1 << 60) + 127), Number::Float(2f64.powi(60) + 8192.0)],
    ];
    for [lower, upper] in rising {
        check_even(&stream, DType::I64, 7, [lower, upper], false);
        let falling = Bins::even(7, level(upper)..level(lower));
        assert_fails!(
            prims::histogram(stream.zeros::<i64>(1).unwrap(), falling),
            Error::Invalid(_)
        );
    }
}

#[apply(every_device)]
fn any_even_bins_are_exact(device: Device) {
    let stream = device.stream().unwrap();
    let range = (any::<i64>(), 0..64u32, 1..u64::MAX, 0..64u32, -70..1i32);
    for_all((0..NUMBERS.len(), 1..3000usize, range), |(dtype, bins, range)| {
        let lower = i128::from(range.0 >> range.1);
        let upper = lower + i128::from(range.2 >> range.3 >> 1) + 1;
        check_even(&stream, NUMBERS[dtype], bins, integers(lower..upper), false);
        let [lower, upper] = [lower, upper].map(|end| end as f64 * 2f64.powi(range.4));
        check_even(&stream, NUMBERS[dtype], bins, floats(lower..upper.next_up()), true);
    });
}

#[apply(every_device)]
fn edges_of_any_type_are_exact(device: Device) {
    use DType::*;
    let stream = device.stream().unwrap();
    // Infinities lie beyond all numbers.
    let place = |item: Dyn| match number(item) {
        Number::Float(value) if value.is_infinite() => (value.signum() as i32, None),
        number => (0, fraction(number)),
    };
    for (dtype, edge_dtype) in [(U8, I16), (BF16, F32), (F32, F32), (I64, F64), (U64, U64)] {
        let own = Data::new(dtype, 60, Pattern::Numbers, 1);
        let edges = Data::new(edge_dtype, 60, Pattern::Numbers, 1);
        let edges = edges.then(&Data::new(edge_dtype, 9, Pattern::Small, 2)).sorted(false);
        let samples = own.then(&Data::new(dtype, 50, Pattern::Small, 3));
        let samples = samples.then(&Data::new(dtype, 150, Pattern::Wild, 4));
        let places: Vec<_> = edges.items.iter().map(|&edge| place(edge)).collect();
        let on_device = edges.upload(&stream);
        for is_closed in [false, true] {
            let mut wanted = vec![0; places.len() - 1];
            for &sample in samples.items.iter().filter(|&&item| !number(item).is_nan()) {
                let sample = place(sample);
                let is_on_last = is_closed && Some(&sample) == places.last();
                let passed = places.partition_point(|edge| *edge <= sample) - is_on_last as usize;
                wanted.get_mut(passed.wrapping_sub(1)).into_iter().for_each(|count| *count += 1);
            }
            let bins = Bins::edges(&on_device);
            let bins = if is_closed { bins.closed() } else { bins };
            let found = prims::histogram(samples.upload(&stream), bins).unwrap().erase();
            Data::indices(U64, &wanted).assert_in(found, &format!("{dtype} by {edge_dtype}"));
        }
    }
}

/// Whole numbers below `limit`, on the host and as `dtype`.
fn naturals(stream: &Stream, dtype: DType, len: usize, limit: usize) -> (Vec<usize>, Buffer) {
    let mut random = fastrand::Rng::with_seed(len as u64);
    let values: Vec<_> = (0..len).map(|_| random.usize(..limit)).collect();
    let samples = Data::of(dtype, values.iter().map(|&value| from_f64(dtype, value as f64)));
    (values, samples.upload(stream))
}

fn tally(values: impl Iterator<Item = usize>, bins: usize) -> Vec<u64> {
    let mut counts = vec![0; bins];
    values.filter(|&value| value < bins).for_each(|value| counts[value] += 1);
    counts
}

fn check_bincount(stream: &Stream, dtype: DType, len: usize, bins: usize) {
    let (values, samples) = naturals(stream, dtype, len + 3, bins + 5);
    for start in [0, 3] {
        let found = prims::bincount(samples.slice(start..start + len).unwrap(), bins).unwrap();
        let wanted = tally(values[start..start + len].iter().copied(), bins);
        assert!(found.to_vec().unwrap() == wanted, "{len} x {dtype} from {start} in {bins} bins");
    }
}

#[apply(every_device)]
fn every_sample_is_counted_once_at_any_length_and_alignment(device: Device) {
    let stream = device.stream().unwrap();
    for dtype in [DType::U8, DType::BF16, DType::I32, DType::F64] {
        let piece = (device.target().wave_size * 64 / dtype.container_bytes()) as usize;
        for len in [0, 1, 5, piece - 1, piece, piece + 1, piece + 14, 41 * piece + 7] {
            check_bincount(&stream, dtype, len, 200);
        }
    }
}

#[apply(every_device)]
fn bins_of_any_number_are_counted(device: Device) {
    let stream = device.stream().unwrap();
    for bins in [0, 1, 257, 8192, 8193, 12_289, 32_769, 57_344, 57_345] {
        check_bincount(&stream, DType::I32, 5000, bins);
    }
    check_even(&stream, DType::I32, 70_001, integers(-5..1 << 31), false);
    check_even(&stream, DType::U8, 70_001, integers(0..255), true);
}

/// Channel `c` has bins that are `c + 1` wide, and channel 1 has none.
fn check_image(
    stream: &Stream,
    dtype: DType,
    channels: usize,
    [width, height, padding]: [usize; 3],
) {
    let row_stride = width * channels + padding;
    let (values, samples) = naturals(stream, dtype, 1 + row_stride * height - padding, 120);
    let bins_of = |channel| (channel != 1).then(|| Bins::even(30, 0..30 * (channel + 1)));
    let bins: Vec<_> = (0..channels).map(bins_of).collect();
    let wanted = (0..channels).filter(|&channel| channel != 1).flat_map(|channel| {
        let pixels =
            values[1..].chunks(row_stride).flat_map(|row| row.chunks(channels).take(width));
        tally(pixels.map(|pixel| pixel[channel] / (channel + 1)), 30)
    });
    let wanted: Vec<_> = wanted.map(|count| count as u32).collect();

    let mut counts = stream.upload(&vec![77u32; wanted.len() + 2]).unwrap();
    let histogram = Histogram::channels(&bins);
    let histogram =
        if padding > 0 { histogram.region(width, height, row_stride) } else { histogram };
    let inner = counts.slice_mut(1..=wanted.len()).unwrap();
    histogram.run_into(samples.slice(1..).unwrap(), inner).unwrap();
    let context = format!("{channels} x {dtype}, {width} x {height}");
    assert_eq!(counts.to_vec().unwrap(), [&[77], &wanted[..], &[77]].concat(), "{context}");
}

#[apply(every_device)]
fn channels_of_a_region_have_their_own_bins(device: Device) {
    let stream = device.stream().unwrap();
    for (dtype, channels) in [(DType::U8, 1), (DType::U8, 3), (DType::U8, 4), (DType::I32, 6)] {
        for shape in [[2500, 2, 0], [4200, 5, 1], [3, 90, 5], [1, 1, 2]] {
            check_image(&stream, dtype, channels, shape);
        }
    }
}

#[apply(every_device)]
fn a_graph_of_a_histogram_follows_its_length_and_edges(device: Device) {
    let stream = device.stream().unwrap();
    let (values, samples) = naturals(&stream, DType::F32, 9000, 10);
    let (mut len, mut edges) = (stream.scalar(0u64).unwrap(), stream.zeros::<f32>(2).unwrap());
    let (graph, counts) = stream
        .capture(|| {
            let histogram = Histogram::new(Bins::edges(&edges)).region(990, 9, 1000);
            histogram.run(samples.as_slice().with_len(&len)?)
        })
        .unwrap();
    for (count, limit) in [(9999, 7u8), (0, 7), (2500, 3), (10, 9)] {
        len.set(count as u64).unwrap();
        edges.as_slice_mut().upload(&[0.0, limit.into()]).unwrap();
        graph.launch().unwrap();
        let counted = (0..count.min(9000)).filter(|at| at % 1000 < 990);
        let wanted = counted.filter(|&at| values[at] < limit.into()).count();
        assert_eq!(counts.to_vec().unwrap(), [wanted as u64]);
    }
}

#[apply(every_device)]
fn bad_histograms_are_refused(device: Device) {
    let stream = device.stream().unwrap();
    let (samples, two) = (stream.upload(&[1u8; 10]).unwrap(), Bins::even(2, 0..2));
    let invalid = [
        Histogram::new(Bins::even(2, 1.0..1.0)),
        Histogram::new(Bins::even(2, 0.0..f64::NAN)),
        Histogram::new(Bins::even(2, 0.0..f64::INFINITY)),
        Histogram::new(Bins::even(2, i128::MIN..i128::MAX)),
        Histogram::new(Bins::even(usize::MAX, 0..1)),
        Histogram::channels(&[]),
        Histogram::channels(&[Some(two); 9]),
        Histogram::new(two).region(4, 2, 3),
        Histogram::new(two).region(4, 2, 7),
        Histogram::new(two).region(usize::MAX, usize::MAX, usize::MAX),
    ];
    for histogram in invalid {
        assert_fails!(histogram.run(&samples), Error::Invalid(_));
    }
    let (long, narrow) = (stream.alloc::<u32>(3).unwrap(), stream.alloc::<u16>(2).unwrap());
    assert_fails!(Histogram::new(two).run_into(&samples, long), Error::Length { expected: 2, .. });
    assert_fails!(Histogram::new(two).run_into(&samples, narrow), Error::Type { .. });
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn histograms(device: Device) {
        let stream = device.stream().unwrap();
        check_image(&stream, DType::U8, 3, [4200, 3, 1]);
        check_bincount(&stream, DType::BF16, 5000, 200);
        check_bincount(&stream, DType::I32, 5000, 60_000);
    }
}
