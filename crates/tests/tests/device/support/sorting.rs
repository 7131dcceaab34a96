//! Calling a `Sort` in each of its forms, and checking all that it reads and writes.

use std::ops::Range;

use super::*;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Keys,
    KeysInto,
    Pairs(DType),
    PairsInto(DType),
    Argsort(DType),
    KeysAndIndices(DType),
}

pub(crate) const FORMS: [Form; 6] = [
    Form::Keys,
    Form::KeysInto,
    Form::Pairs(DType::F32),
    Form::PairsInto(DType::U32),
    Form::Argsort(DType::I32),
    Form::KeysAndIndices(DType::U32),
];

/// A struct of 12 bytes.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub(crate) score: f32,
    pub(crate) group: i16,
    pub(crate) tag: u16,
    pub(crate) id: u32,
}

// SAFETY: the C++ is a plain struct with the same fields.
element!(unsafe Entry = "struct Entry { f32 score; i16 group; u16 tag; u32 id; };");

pub(crate) fn sort_for(descending: bool) -> Sort<'static> {
    if descending { Sort::new().descending() } else { Sort::new() }
}

/// Random bytes, as items of any type.
pub(crate) fn noise(dtype: DType, len: usize, seed: u64) -> Data {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = vec![0; dtype.container_bytes() as usize];
    let item = |_| {
        random.fill(&mut bytes);
        Dyn::from_bytes(dtype, &bytes).unwrap()
    };
    Data::of(dtype, (0..len).map(item))
}

/// What a sort should do.
pub(crate) struct Wanted {
    /// For each place, the index of the item that goes there, unless it is left alone.
    pub(crate) sources: Vec<Option<usize>>,
    /// Indices count from the start of a row of this length.
    pub(crate) row_len: usize,
    /// The keys' length on the device.
    pub(crate) device_len: Option<usize>,
}

impl Wanted {
    /// Each of `segments` in the `order` that all items have.
    pub(crate) fn within(order: &[usize], segments: &[Range<usize>]) -> Self {
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&index, rank)| ranks[index] = rank);
        let mut sources = vec![None; order.len()];
        for segment in segments {
            segment.clone().for_each(|index| sources[index] = Some(index));
            sources[segment.clone()].sort_by_key(|index| ranks[index.unwrap()]);
        }
        Self { sources, row_len: usize::MAX, device_len: None }
    }

    fn output(&self, before: &Data, item_at: impl Fn(usize) -> Dyn) -> Data {
        let places = self.sources.iter().zip(&before.items);
        Data::of(before.dtype, places.map(|(source, &old)| source.map_or(old, &item_at)))
    }
}

/// Checks that `sort`, called in `form`, puts `data` in `order`.
pub(crate) fn check(stream: &Stream, sort: &Sort, form: Form, data: &Data, order: &[usize]) {
    let sources = order.iter().copied().map(Some).collect();
    let wanted = Wanted { sources, row_len: usize::MAX, device_len: None };
    check_wanted(stream, sort, form, data, &wanted);
}

pub(crate) fn check_wanted(stream: &Stream, sort: &Sort, form: Form, data: &Data, wanted: &Wanted) {
    let context = format!("{sort:?} {form:?} of {} x {}", data.len(), data.dtype);
    let payload = match form {
        Form::Keys | Form::KeysInto => Data::of(DType::U8, []),
        Form::Pairs(dtype)
        | Form::PairsInto(dtype)
        | Form::Argsort(dtype)
        | Form::KeysAndIndices(dtype) => noise(dtype, data.len(), 9),
    };
    let (old_keys, old_values) =
        (noise(data.dtype, data.len(), 10), noise(payload.dtype, payload.len(), 11));
    let (mut keys, mut sorted) = (data.upload(stream), old_keys.upload(stream));
    let (mut values, mut moved) = (payload.upload(stream), old_values.upload(stream));

    let len = stream.scalar(wanted.device_len.unwrap_or(0) as u64).unwrap();
    let mut input = keys.as_slice_mut();
    if wanted.device_len.is_some() {
        input = input.with_len(&len).unwrap();
    }
    match form {
        Form::Keys => sort.run_in_place(input),
        Form::KeysInto => sort.run_into(input, &mut sorted),
        Form::Pairs(_) => sort.run_pairs_in_place(input, &mut values),
        Form::PairsInto(_) => sort.run_pairs_into(input, &values, &mut sorted, &mut moved),
        Form::Argsort(_) => sort.argsort_into(input, &mut moved),
        Form::KeysAndIndices(_) => sort.run_with_indices_into(input, &mut sorted, &mut moved),
    }
    .unwrap_or_else(|error| panic!("{context}: {error}"));

    let (key_at, value_at) = (|at: usize| data.items[at], |at: usize| payload.items[at]);
    let index_at = |at: usize| Dyn::from_bits(payload.dtype, (at % wanted.row_len) as u64);
    match form {
        Form::Keys | Form::Pairs(_) => wanted.output(data, key_at).assert_in(&keys, &context),
        _ => data.assert_in(&keys, &context),
    }
    if let Form::KeysInto | Form::PairsInto(_) | Form::KeysAndIndices(_) = form {
        wanted.output(&old_keys, key_at).assert_in(&sorted, &context);
    }
    match form {
        Form::Keys | Form::KeysInto => {}
        Form::Pairs(_) => wanted.output(&payload, value_at).assert_in(&values, &context),
        Form::PairsInto(_) => {
            wanted.output(&old_values, value_at).assert_in(&moved, &context);
            payload.assert_in(&values, &context);
        }
        Form::Argsort(_) | Form::KeysAndIndices(_) => {
            wanted.output(&old_values, index_at).assert_in(&moved, &context);
        }
    }
}

/// The length of the merge sort's tiles.
pub(crate) fn merge_sort_tile(device: &Device, key: DType, value: Option<DType>) -> usize {
    tile_lens(device, "merge sort", key, value)[0]
}

/// The most items that the merge sort takes as few, and the radix sort leaves to it.
pub(crate) fn most_few_items(device: &Device) -> usize {
    device.info().multiprocessors.max(2) as usize * 2048
}
