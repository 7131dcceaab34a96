//! Users' functions and types, in reductions, scans, maps and as values.

use std::fmt::Debug;

use bytemuck::{Pod, Zeroable};
use warpwave::prims::func::{BinaryMap, Map};
use warpwave::prims::op::Operator;
use warpwave::prims::pred::Predicate;
use warpwave::prims::{AdjacentDifference, Reduce};

use crate::support::probe::Probe;
use crate::support::*;

/// The function `x -> at[0] * x + at[1..]`. Composing such functions does not commute.
trait Affine: Element + PartialEq + Debug {
    fn identity() -> Self;
    fn then(self, next: Self) -> Self;

    fn operator() -> Operator<Self> {
        let text = "auto both = b;
            for (u32 i = 1; i < sizeof(a) / sizeof(a.at[0]); ++i) both.at[i] += u64(b.at[0]) * a.at[i];
            both.at[0] = u64(b.at[0]) * a.at[0];
            return both;";
        // SAFETY: it is unsigned arithmetic within its operands.
        unsafe { Operator::new(text, Self::identity()) }
    }

    /// Odd factors never lose what came before.
    fn random(len: usize) -> Vec<Self> {
        let mut items = vec![Self::zeroed(); len];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut items);
        fastrand::Rng::with_seed(len as u64).fill(bytes);
        bytes.iter_mut().step_by(size_of::<Self>()).for_each(|lowest| *lowest |= 1);
        items
    }
}

macro_rules! affine {
    ($($Name:ident: [$word:ty; $len:literal], $align:literal;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
        #[repr(C, align($align))]
        struct $Name([$word; $len]);

        // SAFETY: it is a plain struct with the same fields.
        element!(unsafe $Name = concat!(
            "struct alignas(", $align, ") ", stringify!($Name), " { ", stringify!($word), " at[", $len, "]; };"
        ));

        impl Affine for $Name {
            fn identity() -> Self {
                Self(std::array::from_fn(|i| (i == 0).into()))
            }

            fn then(self, next: Self) -> Self {
                let added = |i: usize| if i == 0 { 0 } else { next.0[i] };
                Self(std::array::from_fn(|i| next.0[0].wrapping_mul(self.0[i]).wrapping_add(added(i))))
            }
        }
    )*};
}

affine! {
    Bytes3: [u8; 3], 1;
    Bytes8: [u32; 2], 4;
    Bytes12: [u32; 3], 4;
    Bytes16: [u64; 2], 16;
    Bytes64: [u64; 8], 8;
}

/// Lengths around the ends of tiles, which are multiples of 256.
const LENS: [usize; 9] = [0, 1, 255, 513, 1024, 2049, 4095, 8192, 16_385];

/// A buffer whose items from index 1 are `items`, so that they are not aligned for wide accesses.
fn shifted<T: Element>(stream: &Stream, items: &[T]) -> Buffer<T> {
    stream.upload(&[&[T::zeroed()], items].concat()).unwrap()
}

fn check_fold<T: Affine>(stream: &Stream, len: usize) {
    let (items, initial) = (T::random(len), T::random(1)[0]);
    let mut running = vec![initial];
    items.iter().for_each(|&item| running.push(running.last().unwrap().then(item)));

    let mut buffer = shifted(stream, &items);
    let input = buffer.slice(1..).unwrap();
    let total = Reduce::new(T::operator()).initial(initial).run(input).unwrap();
    assert_eq!(total.read(), Ok(running[len]), "{len} items");
    let aligned = input.to_buffer().unwrap();
    let inclusive = Scan::inclusive(T::operator()).initial(initial).run(&aligned).unwrap();
    assert!(inclusive.to_vec().unwrap() == running[1..], "{len} items of {}", T::DTYPE);
    let exclusive = Scan::exclusive(T::operator()).initial(initial);
    exclusive.run_in_place(buffer.slice_mut(1..).unwrap()).unwrap();
    assert!(buffer.to_vec().unwrap()[1..] == running[..len], "{len} items of {}", T::DTYPE);
}

fn check_as_values<T: Affine>(stream: &Stream, len: usize) {
    let values = T::random(len);
    let keys: Vec<_> = (0..len as u64).map(|index| index * 7919 % 1000).collect();
    let mut pairs: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
    let values_of = |pairs: &[(u64, T)]| pairs.iter().map(|pair| pair.1).collect::<Vec<_>>();

    let (mut keys, mut values) = (stream.upload(&keys).unwrap(), shifted(stream, &values));
    Sort::new().run_pairs_in_place(&mut keys, values.slice_mut(1..).unwrap()).unwrap();
    let values = values.slice(1..).unwrap();
    pairs.sort_by_key(|pair| pair.0);
    assert!(values.to_vec().unwrap() == values_of(&pairs), "sorted {}", T::DTYPE);

    let merged = Merge::new().run_pairs(&keys, values, &keys, values).unwrap().1;
    pairs.extend_from_within(..);
    pairs.sort_by_key(|pair| pair.0);
    assert!(merged.to_vec().unwrap() == values_of(&pairs), "merged {}", T::DTYPE);
}

/// Runs are of three items, whose keys are structs too.
fn check_in_runs<T: Affine>(stream: &Stream, len: usize) {
    let (firsts, values) = (T::random(len), T::random(3 * len));
    let keys: Vec<_> = firsts.iter().flat_map(|&key| [key; 3]).collect();
    let (keys, mut buffer) = (shifted(stream, &keys), stream.upload(&values).unwrap());
    let keys = keys.slice(1..).unwrap();

    let (found, heads) = prims::unique_by_key(keys, &buffer).unwrap();
    assert!(found.to_vec().unwrap() == firsts, "unique {}", T::DTYPE);
    assert!(heads.to_vec().unwrap().iter().eq(values.iter().step_by(3)), "{}", T::DTYPE);
    let scan = |run: &[T]| [run[0], run[0].then(run[1]), run[0].then(run[1]).then(run[2])];
    let running: Vec<_> = values.chunks(3).flat_map(scan).collect();
    let scanned = prims::inclusive_scan_by_key(keys, &buffer, T::operator()).unwrap();
    assert!(scanned.to_vec().unwrap() == running, "scanned {}", T::DTYPE);
    let totals = prims::reduce_by_key(keys, &buffer, T::operator()).unwrap().1;
    assert!(totals.to_vec().unwrap().iter().eq(running[2..].iter().step_by(3)), "{}", T::DTYPE);

    // SAFETY: it only tests a bit.
    let test = unsafe { Predicate::new("x.at[0] & 2") };
    let mut kept = stream.scalar(0u64).unwrap();
    prims::select_in_place(&mut buffer, test, &mut kept).unwrap();
    let wanted = values.iter().filter(|value| bytemuck::bytes_of(*value)[0] & 2 != 0);
    assert!(buffer.with_len(kept).unwrap().to_vec().unwrap().iter().eq(wanted), "{}", T::DTYPE);
}

fn check_differences<T: Element + PartialEq>(
    stream: &Stream,
    items: &[T],
    by: Option<&BinaryMap<T, T, T>>,
    subtract: impl Fn(T, T) -> T,
) {
    for (plain, step) in [(AdjacentDifference::left(), -1), (AdjacentDifference::right(), 1)] {
        let difference = by.map_or(plain.clone(), |by| plain.by(by));
        let neighbour = |index: usize| items.get(index.wrapping_add_signed(step));
        let wanted = |i: usize| neighbour(i).map_or(items[i], |&other| subtract(items[i], other));
        let wanted: Vec<_> = (0..items.len()).map(wanted).collect();
        let found = difference.run(stream.upload(items).unwrap()).unwrap();
        assert!(found.to_vec().unwrap() == wanted, "{} items, step {step}", items.len());
        let mut buffer = shifted(stream, items);
        difference.run_in_place(buffer.slice_mut(1..).unwrap()).unwrap();
        assert!(buffer.to_vec().unwrap()[1..] == wanted, "{} in place, step {step}", items.len());
    }
}

fn check_transforms(stream: &Stream, len: usize) {
    let bytes: Vec<_> = (0..len).map(|index| (index % 251 + 1) as u8).collect();
    let buffer = shifted(stream, &bytes);
    let input = buffer.slice(1..).unwrap();
    // SAFETY: they only compute, and no item is 0.
    let (spread, add) = unsafe {
        let spread = Map::<u8, Bytes12>::new("{{x, k / x, 7}}").arg("k", 1000u32);
        (spread, BinaryMap::<Bytes12, u8, u32>::new("a.at[1] + b"))
    };
    let structs = prims::transform(input, &spread).unwrap();
    let sums = prims::transform_binary(&structs, input, &add).unwrap();
    let wanted = bytes.iter().map(|&x| 1000 / u32::from(x) + u32::from(x));
    assert!(sums.to_vec().unwrap() == wanted.collect::<Vec<_>>(), "{len} items");
}

#[apply(every_device)]
fn ready_made_arithmetic_wraps_integers_and_keeps_fractions(device: Device) {
    fn apply<T: Element>(stream: &Stream, [a, b]: [T; 2], map: BinaryMap<T, T, T>) -> Result<T> {
        Ok(prims::transform_binary(stream.scalar(a)?, stream.scalar(b)?, &map)?.to_vec()?[0])
    }
    let stream = &device.stream().unwrap();
    assert_eq!(apply(stream, [i32::MIN, 1], BinaryMap::difference()), Ok(i32::MAX));
    assert_eq!(apply(stream, [u16::MAX; 2], BinaryMap::product()), Ok(1));
    let [a, b, sum] = [-1.5, 0.25, -1.25].map(bf16::from_f32);
    assert_eq!(apply(stream, [a, b], BinaryMap::sum()), Ok(sum));
    assert_fails!(apply(stream, [1u128; 2], BinaryMap::sum()), Error::Compile { .. });
}

#[apply(every_device)]
fn structs_of_any_size_are_reduced_and_scanned_in_order(device: Device) {
    let stream = device.stream().unwrap();
    for len in LENS {
        check_fold::<Bytes3>(&stream, len);
        check_fold::<Bytes8>(&stream, len);
        check_fold::<Bytes16>(&stream, len);
        check_fold::<Bytes64>(&stream, len / 4);
    }
    // More than a group of tiles.
    check_fold::<Bytes12>(&stream, 2048 * (device.target().wave_size as usize + 3) + 5);
}

#[apply(every_device)]
fn order_is_kept_with_several_tiles_in_every_block(device: Device) {
    let blocks = device.info().multiprocessors as usize * 4;
    check_fold::<Bytes8>(&device.stream().unwrap(), blocks * 2048 * 3 + 77);
}

#[apply(every_device)]
fn structs_are_values_of_sorts_and_merges(device: Device) {
    let stream = device.stream().unwrap();
    check_as_values::<Bytes3>(&stream, 5000);
    check_as_values::<Bytes12>(&stream, 5000);
    check_as_values::<Bytes64>(&stream, 1500);
}

#[apply(every_device)]
fn the_narrowest_and_widest_structs_are_keys_and_values_of_runs(device: Device) {
    let stream = device.stream().unwrap();
    check_in_runs::<Bytes3>(&stream, 5000);
    check_in_runs::<Bytes64>(&stream, 700);
}

#[apply(every_device)]
fn a_map_is_fused_and_never_sees_padding(device: Device) {
    let stream = device.stream().unwrap();
    // SAFETY: no item is 0.
    let divide = unsafe { Map::<u8, i64>::new("k / x - 1") }.arg("k", -1i64 << 40);
    for len in LENS {
        let bytes: Vec<_> = (0..len).map(|index| (index % 255 + 1) as u8).collect();
        let mut running = vec![9];
        bytes
            .iter()
            .for_each(|&x| running.push(running.last().unwrap() + (-1 << 40) / i64::from(x) - 1));
        let buffer = stream.upload(&bytes).unwrap();
        let total = Reduce::new(op::Sum).map(&divide).initial(9).run(&buffer).unwrap();
        assert_eq!(total.read(), Ok(running[len]));
        let scanned = Scan::exclusive(op::Sum).map(&divide).initial(9).run(&buffer).unwrap();
        assert!(scanned.to_vec().unwrap() == running[..len], "{len} items");
    }
}

#[apply(every_device)]
fn products_and_bitwise_operators_start_from_their_identities(device: Device) {
    let stream = device.stream().unwrap();
    let items = stream.upload(&[-3i16, 0x4005, -7]).unwrap();
    let reduce = |op| prims::reduce(&items, op).unwrap().read().unwrap();
    let wanted = [0x4005i16.wrapping_mul(21), -3 & 0x4005 & -7, -3 | 0x4005 | -7, -3 ^ 0x4005 ^ -7];
    assert_eq!([op::Product, op::BitAnd, op::BitOr, op::BitXor].map(reduce), wanted);
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
        let none = stream.upload_bytes(dtype, &[]).unwrap();
        assert_eq!(
            prims::reduce(&none, op::Product).unwrap().read(),
            Ok(data::from_f64(dtype, 1.0))
        );
        assert_fails!(prims::reduce(&none, op::BitOr), Error::Type { .. });
    }
}

#[apply(every_device)]
fn any_byte_but_zero_is_true(device: Device) {
    let flags = device.stream().unwrap().upload_bytes(DType::Bool, &[2, 4, 0, 9]).unwrap();
    let scan = |op| prims::inclusive_scan(&flags, op).unwrap().to_bytes().unwrap();
    assert_eq!([op::Sum, op::Min, op::BitXor].map(scan), [[1; 4], [1, 1, 0, 0], [1, 0, 0, 1]]);
    assert_eq!(prims::argmax(&flags).unwrap().1.read(), Ok(0));
    let count = Reduce::new(op::Sum).map(&Map::<Dyn, u32>::cast()).run(&flags).unwrap();
    assert_eq!(count.read(), Ok(3));
    assert_eq!(prims::adjacent_difference(&flags).unwrap().to_bytes().unwrap(), [2, 0, 1, 1]);
}

#[apply(every_device)]
fn halves_are_floats_and_casts_saturate(device: Device) {
    let stream = device.stream().unwrap();
    let mut halves = stream.upload(&[9.0, 2.25].map(f16::from_f32)).unwrap();
    // SAFETY: it is arithmetic on floats.
    let root = unsafe { Map::new("sqrt(x) * k + c") }.arg("k", bf16::from_f32(0.5)).arg("c", 1.0);
    prims::transform_in_place(&mut halves, &root).unwrap();
    assert_eq!(halves.to_vec().unwrap(), [2.5, 1.75].map(f16::from_f32));

    let floats = [f32::NAN, -1e30, 1e30, -2.9, 300.0];
    let buffer = stream.upload(&floats).unwrap();
    let signed = prims::transform(&buffer, &Map::<_, i32>::cast()).unwrap();
    assert_eq!(signed.to_vec().unwrap(), floats.map(|x| x as i32));
    let unsigned = prims::transform(&buffer, &Map::<_, u8>::cast()).unwrap();
    assert_eq!(unsigned.to_vec().unwrap(), floats.map(|x| x as u8));
}

#[apply(every_device)]
fn maps_cover_every_length(device: Device) {
    let stream = device.stream().unwrap();
    // SAFETY: it only picks fields.
    let mix = unsafe { BinaryMap::new("{{a.at[0], b.at[1], a.at[2]}}") };
    for len in LENS {
        check_transforms(&stream, len);
        let numbers: Vec<_> = Bytes8::random(len).iter().map(|item| item.0[1] as i32).collect();
        check_differences(&stream, &numbers, None, i32::wrapping_sub);
        let mixed = |a: Bytes3, b: Bytes3| Bytes3([a.0[0], b.0[1], a.0[2]]);
        check_differences(&stream, &Bytes3::random(len / 4), Some(&mix), mixed);
    }
}

#[apply(every_device)]
fn graphs_follow_a_length_on_the_device(device: Device) {
    let stream = device.stream().unwrap();
    let (capacity, value) = (9000, Bytes64::random(1)[0]);
    let mut len = stream.scalar(0u64).unwrap();
    let mut numbers = stream.alloc::<i32>(capacity).unwrap();
    let mut structs = stream.alloc::<Bytes64>(capacity).unwrap();
    let (graph, total) = stream
        .capture(|| {
            prims::fill(&mut numbers, -1)?;
            prims::sequence(numbers.as_slice_mut().with_len(&len)?, 5, -3)?;
            AdjacentDifference::right().run_in_place(numbers.as_slice_mut().with_len(&len)?)?;
            prims::fill(&mut structs, value)?;
            prims::reduce(structs.as_slice().with_len(&len)?, Bytes64::operator())
        })
        .unwrap();
    for count in [4097, 0, 4096, 1] {
        len.set(count as u64).unwrap();
        graph.launch().unwrap();
        let mut wanted = vec![3; count];
        if let Some(last) = wanted.last_mut() {
            *last = 8 - 3 * count as i32;
        }
        wanted.resize(capacity, -1);
        assert!(numbers.to_vec().unwrap() == wanted, "{count} items");
        assert_eq!(
            total.read(),
            Ok((0..count).fold(Bytes64::identity(), |all, _| all.then(value)))
        );
    }
}

#[apply(every_device)]
fn wide_integers_compare_and_float_sequences_are_exact(device: Device) {
    let stream = device.stream().unwrap();
    let wide = stream.upload(&[-1i128 << 70, -1, 1 << 64, 5]).unwrap();
    assert_eq!(prims::select(&wide, pred::lt(5)).unwrap().to_vec().unwrap(), [-1 << 70, -1]);
    let mut floats = stream.alloc::<f32>(3).unwrap();
    prims::sequence(&mut floats, 1.0, -0.25).unwrap();
    assert_eq!(floats.to_vec().unwrap(), [1.0, 0.75, 0.5]);
}

#[apply(every_device)]
fn mistakes_are_reported_where_they_are(device: Device) {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Short(u32, u32);
    // SAFETY: it is a plain struct, whose wrong size stops every kernel from compiling.
    element!(unsafe Short = "struct Short { u32 only; };");

    let stream = device.stream().unwrap();
    let mut items = stream.upload(&[1u32, 2]).unwrap();
    // SAFETY: neither does more than compute.
    let (wrong, right) = unsafe {
        (Map::<u32, u32>::new("u32 y = x;\nreturn y + missing;"), Map::<u32, u32>::new("x"))
    };
    let is_line_2 = |log: &str| log.contains("your map:2") || log.contains("your map(2)");
    assert_fails!(prims::transform_in_place(&mut items, &wrong),
        Error::Compile { log, .. } if is_line_2(&log) && log.contains("missing"));
    assert_fails!(prims::transform(stream.zeros::<Short>(1).unwrap(), &Map::<_, Short>::cast()),
        Error::Compile { log, .. } if log.contains("Short has 8 bytes in Rust"));

    for name in ["x", "", "k; int j", "1st"] {
        assert_fails!(prims::transform(&items, &right.clone().arg(name, 1)), Error::Invalid(_));
    }
    let too_many = right.clone().arg("big", Bytes64::identity()).arg("more", 1u8);
    assert_fails!(prims::transform(&items, &too_many), Error::Invalid(why) if why.contains("65"));
    // SAFETY: it is refused.
    let no_result = unsafe { Map::<u32, u32>::new("x + 1;") };
    assert_fails!(prims::transform(&items, &no_result), Error::Invalid(why) if why.contains("return"));
    let retyped = right.clone().arg("k", 1u32).arg("k", 1i32);
    assert_fails!(prims::transform(&items, &retyped), Error::Type { found: DType::I32, .. });
    let too_short = stream.alloc::<u32>(1).unwrap();
    assert_fails!(prims::transform_into(&items, &right, too_short), Error::Length { .. });
    assert_eq!(items.to_vec().unwrap(), [1, 2]);
    let mut items = items.erase();
    assert_fails!(prims::fill(&mut items, 1i32.into()), Error::Type { .. });
    let widening = Scan::inclusive(op::Sum).map(&Map::cast().returning(DType::U64));
    assert_fails!(widening.run_in_place(&mut items), Error::Type { .. });
}

#[test]
fn changing_an_argument_compiles_nothing() {
    let mut config = DeviceConfig::default();
    config.cache_dir = None;
    let (device, probe) = Probe::open_with("wave32", "", config);
    let items = device.stream().unwrap().upload(&[2u32, 3, 4]).unwrap();
    // SAFETY: it only compares.
    let above = unsafe { Predicate::new("x > limit") }.arg("limit", 0u32);
    for (limit, wanted) in [(2u32, &[3, 4][..]), (3, &[4])] {
        let kept = prims::select(&items, above.clone().arg("limit", limit)).unwrap();
        assert_eq!(kept.to_vec().unwrap(), wanted);
    }
    assert_eq!(probe.take_calls().iter().filter(|&&call| call == "compile").count(), 1);
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn own_functions_and_maps(device: Device) {
        let stream = device.stream().unwrap();
        check_fold::<Bytes12>(&stream, 4200);
        check_as_values::<Bytes12>(&stream, 4200);
        check_transforms(&stream, 2100);
        let squares: Vec<_> = (0..9000i32).map(|index| index * index).collect();
        check_differences(&stream, &squares, None, i32::wrapping_sub);
    }
}
