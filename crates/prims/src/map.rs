//! Maps from item to item. None of them needs scratch, but for a difference in place.

use gpu_core::{DType, Dyn, Item, Kind, MemoryKind, Result};
use runtime::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, kernel_params};

use crate::func::{BinaryMap, Map};
use crate::function::{Expression, Functor, Packed};
use crate::kernels::{self, Template, moved_as};
use crate::order::require_number;
use crate::tuning;

/// `map` of each item, in a new buffer of the input's length. It needs no scratch.
///
/// ```
/// # use warpwave::prims::{self, func::Map};
/// # let stream = warpwave::open("auto")?.stream()?;
/// // SAFETY: it is arithmetic on floats.
/// let scale = unsafe { Map::<u8, f32>::new("x * factor") }.arg("factor", 0.5f32);
/// assert_eq!(prims::transform(&stream.upload(&[1u8, 4])?, &scale)?.to_vec()?, [0.5, 2.0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn transform<T: Item, U: Item>(input: impl AsSlice<T>, map: &Map<T, U>) -> Result<Buffer<U>> {
    let input = input.as_slice();
    let mut output = Buffer::like(input, map.0.result.unwrap_or(input.dtype()))?;
    transform_into(input, map, &mut output)?;
    Ok(output)
}

/// Like [`transform`], into `output`, which must have the input's capacity.
pub fn transform_into<T: Item, U: Item>(
    input: impl AsSlice<T>,
    map: &Map<T, U>,
    mut output: impl AsSliceMut<U>,
) -> Result<()> {
    apply(&[input.as_slice().erase()], &map.0, output.as_slice_mut().erase())
}

/// Like [`transform`], replacing the items.
pub fn transform_in_place<T: Item>(mut items: impl AsSliceMut<T>, map: &Map<T, T>) -> Result<()> {
    let items = items.as_slice_mut().erase();
    // SAFETY: each item is read and then written by one thread.
    apply(&[unsafe { items.alias() }], &map.0, items)
}

/// `map` of each item of `a` and the one of `b` at its index. The length is that of `a`, and `b` must
/// have its capacity. It needs no scratch.
///
/// ```
/// # use warpwave::prims::{self, func::BinaryMap};
/// # let stream = warpwave::open("auto")?.stream()?;
/// let (prices, counts) = (stream.upload(&[1.5f32, 2.0])?, stream.upload(&[2u32, 3])?);
/// // SAFETY: it is arithmetic on floats.
/// let cost = unsafe { BinaryMap::<f32, u32, f32>::new("a * b") };
/// assert_eq!(prims::transform_binary(&prices, &counts, &cost)?.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn transform_binary<A: Item, B: Item, U: Item>(
    a: impl AsSlice<A>,
    b: impl AsSlice<B>,
    map: &BinaryMap<A, B, U>,
) -> Result<Buffer<U>> {
    let a = a.as_slice();
    let mut output = Buffer::like(a, map.0.result.unwrap_or(a.dtype()))?;
    transform_binary_into(a, b, map, &mut output)?;
    Ok(output)
}

/// Like [`transform_binary`], into `output`, which must have the capacity of `a`.
pub fn transform_binary_into<A: Item, B: Item, U: Item>(
    a: impl AsSlice<A>,
    b: impl AsSlice<B>,
    map: &BinaryMap<A, B, U>,
    mut output: impl AsSliceMut<U>,
) -> Result<()> {
    apply(&[a.as_slice().erase(), b.as_slice().erase()], &map.0, output.as_slice_mut().erase())
}

/// Sets the items below the length of `items` to `value`.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let mut items = stream.alloc::<f32>(3)?;
/// warpwave::prims::fill(&mut items, 1.5)?;
/// assert_eq!(items.to_vec()?, [1.5; 3]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn fill<T: Item>(mut items: impl AsSliceMut<T>, value: T) -> Result<()> {
    let items = items.as_slice_mut().erase();
    let held = items.dtype().unsigned().unwrap_or(items.dtype());
    generate(items, held, "value", &[("value", value.into())])
}

/// Sets item `i`, below the length of `items`, to `start + i * step`. Integers wrap, and floats are
/// computed as `f64`.
///
/// ```
/// # let stream = warpwave::open("auto")?.stream()?;
/// let mut items = stream.alloc::<i32>(4)?;
/// warpwave::prims::sequence(&mut items, 5, -2)?;
/// assert_eq!(items.to_vec()?, [5, 3, 1, -1]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn sequence<T: Item>(mut items: impl AsSliceMut<T>, start: T, step: T) -> Result<()> {
    let items = items.as_slice_mut().erase();
    let held = wrapping("the items", items.dtype())?;
    let is_float = held.kind() == Kind::Float;
    let text = if is_float { "fma(f64(x), f64(step), f64(start))" } else { "start + x * step" };
    generate(items, held, text, &[("start", start.into()), ("step", step.into())])
}

/// Each item less the one before it; the first stays as it is. See [`AdjacentDifference`].
///
/// ```
/// # use warpwave::prims;
/// # let stream = warpwave::open("auto")?.stream()?;
/// assert_eq!(prims::adjacent_difference(stream.upload(&[1i32, 4, 9])?)?.to_vec()?, [1, 3, 5]);
/// # Ok::<(), warpwave::Error>(())
/// ```
pub fn adjacent_difference<T: Item>(input: impl AsSlice<T>) -> Result<Buffer<T>> {
    AdjacentDifference::left().run(input)
}

/// The difference of each item and its neighbour. The item that has none is copied.
///
/// Integers wrap, and booleans give whether they differ. In place, scratch is one item for each tile
/// of 256 items or more; otherwise there is none.
///
/// ```
/// # use warpwave::prims::AdjacentDifference;
/// # let stream = warpwave::open("auto")?.stream()?;
/// let mut items = stream.upload(&[1i32, 4, 9])?;
/// AdjacentDifference::right().run_in_place(&mut items)?;
/// assert_eq!(items.to_vec()?, [-3, -5, 9]);
/// # Ok::<(), warpwave::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct AdjacentDifference<T> {
    looks_left: bool,
    difference: Option<BinaryMap<T, T, T>>,
}

impl<T: Item> AdjacentDifference<T> {
    /// The neighbour is the item before.
    pub fn left() -> Self {
        Self { looks_left: true, difference: None }
    }

    /// The neighbour is the item after.
    pub fn right() -> Self {
        Self { looks_left: false, difference: None }
    }

    /// Uses `difference` of the item `a` and its neighbour `b`, instead of `a - b`.
    pub fn by(self, difference: &BinaryMap<T, T, T>) -> Self {
        Self { difference: Some(difference.clone()), ..self }
    }

    /// Writes to a new buffer of the input's length.
    pub fn run(&self, input: impl AsSlice<T>) -> Result<Buffer<T>> {
        let input = input.as_slice();
        let mut output = Buffer::like(input, input.dtype())?;
        self.run_into(input, &mut output)?;
        Ok(output)
    }

    /// Writes to `output`, which must have the input's capacity.
    pub fn run_into(&self, input: impl AsSlice<T>, mut output: impl AsSliceMut<T>) -> Result<()> {
        self.queue(input.as_slice().erase(), output.as_slice_mut().erase())
    }

    /// Replaces the items.
    pub fn run_in_place(&self, mut items: impl AsSliceMut<T>) -> Result<()> {
        let items = items.as_slice_mut().erase();
        // SAFETY: a block reads its tile before it writes, and its neighbour from a copy.
        self.queue(unsafe { items.alias() }, items)
    }

    fn queue(&self, input: Slice<'_>, output: SliceMut<'_>) -> Result<()> {
        subtract(input, self.looks_left, self.difference.as_ref().map(|map| &map.0), output)
    }
}

/// The type as which to add numbers of `dtype`, so that integers wrap.
fn wrapping(operand: &'static str, dtype: DType) -> Result<DType> {
    require_number(operand, dtype)?;
    Ok(dtype.unsigned().filter(|_| dtype.kind() == Kind::Signed).unwrap_or(dtype))
}

fn apply(inputs: &[Slice<'_>], map: &Expression, output: SliceMut<'_>) -> Result<()> {
    let (stream, len) = (inputs[0].stream(), inputs[0].capacity());
    let dtypes: Vec<_> = inputs.iter().map(Slice::dtype).collect();
    let (function, result) = map.map(&dtypes)?;
    inputs.iter().try_for_each(|input| input.require("the second input", stream, len))?;
    output.dtype().require("the output", result)?;
    output.as_slice().require("the output", stream, len)?;
    // SAFETY: the slices are checked against each other and the function.
    unsafe { launch_transform(inputs, &function, result, output) }
}

/// Sets each item, taken as a `held` of the same size, to `text` of its index `x`.
fn generate(
    items: SliceMut<'_>,
    held: DType,
    text: &'static str,
    arguments: &[(&str, Dyn)],
) -> Result<()> {
    let mut expression = Expression::new(text);
    expression.result = Some(held);
    for (name, value) in arguments {
        value.dtype().require("the value", items.dtype())?;
        expression.set(name, Dyn::from_bytes(held, value.bytes())?);
    }
    // SAFETY: the function maps an index to a value of the items' size.
    unsafe { launch_transform(&[], &expression.map(&[DType::U64])?.0, held, items) }
}

kernel_params! {
    struct TransformParams<'a> {
        a: Option<Slice<'a>>,
        b: Option<Slice<'a>>,
        function: Packed,
        output: SliceMut<'a>,
    }
}

/// # Safety
///
/// `function` must take the items of up to two `inputs`, or an index if there are none, and give a
/// `result`, which has the size of the output's items. All slices must have one capacity.
unsafe fn launch_transform(
    inputs: &[Slice<'_>],
    function: &Functor,
    result: DType,
    output: SliceMut<'_>,
) -> Result<()> {
    let (stream, len) = (output.stream(), output.capacity());
    if len == 0 {
        return Ok(());
    }
    let dtypes = inputs.iter().map(Slice::dtype).chain([result]);
    let shape = tuning::fold::map(&dtypes.map(DType::container_bytes).collect::<Vec<_>>());
    let (a, b) = (inputs.first().copied(), inputs.get(1).copied());
    let item = |input: Option<Slice<'_>>| {
        input.map_or_else(|| Template::new("ww::Nothing"), |input| input.dtype().into())
    };
    let name = Template::new("ww::Transform").arg(item(a)).arg(item(b)).arg(result);
    // SAFETY: passed on to the caller.
    let kernel =
        unsafe { kernels::load(stream, "map.cu", name.arg(function).arg(shape.items), shape) }?;
    let params = TransformParams { a, b, function: function.arguments, output };
    kernel.launch(stream, shape.work(len), params)
}

kernel_params! {
    struct SaveParams<'a> {
        input: Slice<'a>,
        offset: u64,
        tile_items: u32,
        neighbours: SliceMut<'a>,
    }
}

kernel_params! {
    struct DifferenceParams<'a> {
        input: Slice<'a>,
        neighbours: Option<Slice<'a>>,
        function: Packed,
        output: SliceMut<'a>,
    }
}

fn subtract(
    input: Slice<'_>,
    looks_left: bool,
    difference: Option<&Expression>,
    output: SliceMut<'_>,
) -> Result<()> {
    let (stream, dtype, len) = (input.stream(), input.dtype(), input.capacity());
    let (function, result) = match difference {
        Some(difference) => difference.map(&[dtype; 2])?,
        None if dtype == DType::Bool => Expression::new("a != b").map(&[dtype; 2])?,
        None => Expression::new("a - b").map(&[wrapping("the input", dtype)?; 2])?,
    };
    result.require("the difference", function.item)?;
    output.as_slice().require_like("the output", input)?;
    if len == 0 {
        return Ok(());
    }

    let shape = tuning::fold::map(&[dtype.container_bytes()]);
    let name = Template::new("ww::AdjacentDifference").arg(function.item).arg(&function);
    // SAFETY: both slices have the kernel's type and one capacity, and each tile has a neighbour.
    let kernel =
        unsafe { kernels::load(stream, "map.cu", name.arg(looks_left).arg(shape.items), shape) }?;
    let params = DifferenceParams { input, neighbours: None, function: function.arguments, output };
    if input.address() != params.output.address() {
        return kernel.launch(stream, shape.work(len), params);
    }

    let name = Template::new("ww::SaveNeighbours").arg(moved_as(Some(dtype)));
    let save_shape = tuning::Shape { items: 1, ..shape };
    // SAFETY: both slices have items of this size, and the kernel keeps to their bounds.
    let save = unsafe { kernels::load(stream, "map.cu", name, save_shape) }?;
    let (tiles, tile_items) = (shape.tiles(len), shape.tile_len());
    let mut saved: Buffer = Buffer::new(stream, dtype, tiles, MemoryKind::Device)?;
    stream.uninterrupted(|| {
        let offset = if looks_left { u64::MAX } else { tile_items.into() };
        let saving = SaveParams { input, offset, tile_items, neighbours: saved.as_slice_mut() };
        save.launch(stream, save_shape.work(tiles), saving)?;
        let params = DifferenceParams { neighbours: Some(saved.as_slice()), ..params };
        kernel.launch(stream, shape.work(len), params)
    })
}
