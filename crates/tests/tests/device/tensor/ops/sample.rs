//! Tensors of any layout, with their elements on the host.

pub(super) use fastrand::Rng;
pub(super) use warpwave::tensor::Tensor;
pub(super) use warpwave::tensor::ops;
pub(super) use warpwave::tensor::{TensorDesc, TensorView};

pub(super) use crate::support::data::{Number, from_f64, number};
pub(super) use crate::support::*;

pub(super) struct Sample {
    buffer: Buffer,
    pub(super) desc: TensorDesc,
    /// In row-major order.
    pub(super) elements: Data,
}

impl Sample {
    pub(super) fn of(stream: &Stream, storage: &Data, desc: TensorDesc) -> Self {
        let index = |flat| {
            let bit = desc.bit_position(&coordinate(desc.sizes(), flat)).unwrap();
            (bit / u64::from(desc.dtype().bits())) as usize
        };
        let elements = storage.gather(&(0..desc.elements()).map(index).collect::<Vec<_>>());
        Self { buffer: storage.upload(stream), desc, elements }
    }

    /// A row-major tensor.
    pub(super) fn dense(stream: &Stream, dtype: DType, sizes: &[usize], values: &[f64]) -> Self {
        Self::of(stream, &numbers(dtype, values), TensorDesc::row_major(dtype, sizes).unwrap())
    }

    /// A tensor with random strides, zero among them, and a random offset.
    pub(super) fn random(
        stream: &Stream,
        rng: &mut Rng,
        dtype: DType,
        sizes: &[usize],
        pattern: Pattern,
    ) -> Self {
        let desc = layout(rng, dtype, sizes, true);
        let mut storage = Data::new(dtype, desc.allocated_elements(), pattern, rng.u64(..));
        if dtype == DType::Bool {
            storage.items.fill_with(|| Dyn::from_bits(dtype, rng.u64(..2)));
        }
        Self::of(stream, &storage, desc)
    }

    /// These `elements`, with random strides.
    pub(super) fn strewn(stream: &Stream, rng: &mut Rng, sizes: &[usize], elements: &Data) -> Self {
        let desc = layout(rng, elements.dtype, sizes, false);
        let mut storage = Data::new(elements.dtype, desc.allocated_elements(), Pattern::Wild, 1);
        for (flat, &element) in elements.items.iter().enumerate() {
            let bit = desc.bit_position(&coordinate(sizes, flat)).unwrap();
            storage.items[(bit / u64::from(elements.dtype.bits())) as usize] = element;
        }
        Self::of(stream, &storage, desc)
    }

    pub(super) fn view(&self) -> TensorView<'_> {
        TensorView::new(self.buffer.as_slice(), self.desc.clone()).unwrap()
    }

    pub(super) fn sizes(&self) -> &[usize] {
        self.desc.sizes()
    }

    /// For each coordinate of the other dimensions, the row-major indices of the elements that it
    /// has along `dims`.
    pub(super) fn groups(&self, dims: &[usize]) -> Vec<Vec<usize>> {
        groups(self.sizes(), dims)
    }

    /// A dimension, and one of its two names.
    pub(super) fn any_dim(&self, rng: &mut Rng) -> (usize, isize) {
        let rank = self.desc.rank().max(1);
        let dim = rng.usize(..rank);
        (dim, dim as isize - if rng.bool() { rank as isize } else { 0 })
    }

    /// Its sizes, with `dims` of size `size` or, for `None`, left out.
    pub(super) fn sizes_with(&self, dims: &[usize], size: Option<usize>) -> Vec<usize> {
        let all = self.sizes().iter().enumerate();
        all.filter_map(|(dim, &own)| if dims.contains(&dim) { size } else { Some(own) }).collect()
    }
}

fn layout(rng: &mut Rng, dtype: DType, sizes: &[usize], broadcasts: bool) -> TensorDesc {
    let mut order: Vec<_> = (0..sizes.len()).rev().collect();
    let (mut strides, mut next, is_plain) = (vec![0; sizes.len()], 1, rng.u8(..4) == 0);
    if !is_plain {
        rng.shuffle(&mut order);
    }
    for dim in order {
        strides[dim] = match rng.u8(..8) {
            0 if broadcasts && !is_plain => continue,
            1 if !is_plain => next * 2,
            2 if !is_plain => next + 1,
            _ => next,
        };
        next = strides[dim] * sizes[dim].max(1);
    }
    TensorDesc::strided(dtype, sizes, &strides, rng.usize(..4)).unwrap()
}

/// Too many elements for the kernels of small tensors.
pub(super) const BEYOND_SMALL: [usize; 3] = [23, 25, 29];

/// Up to four sizes, now and then 0, with at most a few thousand elements.
pub(super) fn any_sizes(rng: &mut Rng) -> Vec<usize> {
    loop {
        let size = |rng: &mut Rng| match rng.u8(..24) {
            0 => 0,
            1..5 => 1,
            5..18 => rng.usize(2..6),
            _ => rng.usize(6..90),
        };
        let sizes: Vec<_> =
            (0..[0, 1, 2, 2, 3, 3, 3, 4][rng.usize(..8)]).map(|_| size(rng)).collect();
        if sizes.iter().map(|&size| size.max(1)).product::<usize>() < 3000 {
            return sizes;
        }
    }
}

/// Calls `check` with generators of fixed seeds.
pub(super) fn for_seeds(device: &Device, count: u64, check: impl Fn(&Stream, &mut Rng)) {
    let stream = device.stream().unwrap();
    for seed in 0..count {
        check(&stream, &mut Rng::with_seed(seed * 7919 + u64::from(device.target().wave_size)));
    }
}

pub(super) fn coordinate(sizes: &[usize], mut flat: usize) -> Vec<usize> {
    let mut coordinate = vec![0; sizes.len()];
    for dim in (0..sizes.len()).rev() {
        (coordinate[dim], flat) = (flat % sizes[dim], flat / sizes[dim]);
    }
    coordinate
}

pub(super) fn groups(sizes: &[usize], dims: &[usize]) -> Vec<Vec<usize>> {
    let kept: Vec<_> = (0..sizes.len()).filter(|dim| !dims.contains(dim)).collect();
    let mut groups = vec![Vec::new(); kept.iter().map(|&dim| sizes[dim]).product()];
    for flat in 0..sizes.iter().product() {
        let at = coordinate(sizes, flat);
        groups[kept.iter().fold(0, |group, &dim| group * sizes[dim] + at[dim])].push(flat);
    }
    groups
}

/// The elements of a tensor of `sizes` that has these `rows` along `dim`.
pub(super) fn from_rows(dtype: DType, sizes: &[usize], dim: usize, rows: &[Data]) -> Data {
    let mut items = vec![Dyn::from_bits(dtype, 0); sizes.iter().product()];
    for (places, row) in groups(sizes, &[dim]).iter().zip(rows) {
        places.iter().zip(&row.items).for_each(|(&place, &item)| items[place] = item);
    }
    Data::of(dtype, items)
}

pub(super) fn numbers(dtype: DType, values: &[f64]) -> Data {
    Data::of(dtype, values.iter().map(|&value| from_f64(dtype, value)))
}

pub(super) fn indices(indices: &[usize]) -> Data {
    Data::indices(DType::I64, indices)
}

pub(super) fn to_f64(item: Dyn) -> f64 {
    match number(item) {
        Number::Integer(value) => value as f64,
        Number::Float(value) => value,
    }
}

/// Asserts that `found`, the result of a call on `x`, has these sizes and exactly these bits.
#[track_caller]
pub(super) fn assert_result(found: &Tensor, sizes: &[usize], wanted: &Data, x: &Sample) {
    assert_eq!(found.desc().sizes(), sizes, "{}", x.desc);
    wanted.assert_in(found, &x.desc.to_string());
}

/// Like [`assert_result`], but NaNs equal each other and so do zeros.
#[track_caller]
pub(super) fn assert_computed(found: &Tensor, sizes: &[usize], wanted: &Data, x: &Sample) {
    assert_eq!(found.desc().sizes(), sizes, "{}", x.desc);
    wanted.assert_computed_in(found, &x.desc.to_string());
}
