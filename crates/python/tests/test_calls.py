"""Every call against PyTorch, over dimensions, strides, types and empty inputs."""

import itertools
import math

import pytest
import torch
from support import DEVICE, assert_same, compare, distinct, on_device, small

import warpwave

LAYOUTS = {
    "contiguous": lambda make: make(3, 5, 7),
    "permuted": lambda make: make(7, 3, 5).permute(1, 2, 0),
    "sliced": lambda make: make(4, 11, 9)[1:, ::2, 1:8],
    "vector": lambda make: make(301)[1:],
    "one": lambda make: make(1, 1),
    "scalar": lambda make: make(1)[0],
}
DTYPES = [torch.bool, torch.uint8, torch.int16, torch.int64, torch.float16, torch.bfloat16]
EMPTY_SHAPES = [(0,), (0, 3), (3, 0), (2, 0, 3)]
SPECIALS = torch.tensor([1, math.nan, -0.0, math.inf, 0.0, -math.nan, -math.inf, -0.0, 1])

every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def dims(x):
    return {*range(x.dim()), -1}


@every_layout
def test_sort(layout):
    x = layout(small)
    for dim in dims(x):
        for descending in (False, True):
            compare("sort", x, dim=dim, descending=descending, stable=True)
            compare("argsort", x, dim=dim, descending=descending, stable=True)


@every_layout
def test_topk_and_kthvalue(layout):
    x = layout(distinct)
    for dim in dims(x):
        size = x.shape[dim] if x.dim() else 1
        for k in {1, (size + 1) // 2, size}:
            compare("topk", x, k, dim)
            compare("topk", x, k, dim, False)
            compare("kthvalue", x, k, dim, k == 1)


@every_layout
@pytest.mark.parametrize("name", ["sum", "amin", "amax", "argmin", "argmax"])
def test_reductions(name, layout):
    x = layout(small)
    compare(name, x)
    several = [(0, 2), [-1, 1]] if x.dim() == 3 and "arg" not in name else []
    for dim in [*dims(x), *several]:
        compare(name, x, dim)
        compare(name, x, dim, keepdim=True)


@every_layout
def test_cumsum(layout):
    x = layout(small)
    for dim in dims(x):
        compare("cumsum", x, dim)


@every_layout
@pytest.mark.parametrize("name", ["unique", "unique_consecutive"])
def test_unique(name, layout):
    x = layout(small).abs().clamp(max=2)
    for inverse, counts in [(False, False), (True, False), (False, True), (True, True)]:
        compare(name, x, return_inverse=inverse, return_counts=counts)


@pytest.mark.parametrize("name", ["unique", "unique_consecutive"])
def test_unique_slices(name):
    x = small(3, 2, 2)[torch.tensor([2, 2, 0, 1, 0])]
    compare(name, x, return_inverse=True, return_counts=True, dim=0)
    compare(name, x.transpose(0, 2), return_counts=True, dim=-1)


@every_layout
def test_selections(layout):
    x = layout(small)
    compare("masked_select", x, x > 0)
    compare("masked_select", x, small(2, *[1] * x.dim(), dtype=torch.bool))
    compare("nonzero", x)
    compare("nonzero", x, as_tuple=True)


def test_broadcast_inputs():
    x = small(1, 6).expand(4, 6)
    for dim in (0, 1):
        compare("sort", x, dim=dim, stable=True)
        compare("sum", x, dim)
        compare("cumsum", x, dim)


def test_searchsorted():
    rows, values = small(3, 20), small(8, 3).T
    ordered, sorter = rows.sort()
    compare("searchsorted", ordered, values)
    compare("searchsorted", ordered[0], values, right=True, out_int32=True)
    compare("searchsorted", ordered, values, side="right")
    compare("searchsorted", rows, values, sorter=sorter)
    compare("searchsorted", rows[0], 2.5, sorter=sorter[0])
    compare("searchsorted", ordered[0, ::3], 1, out_int32=True)
    for number in (2, 2.5, -100):
        compare("searchsorted", ordered[0], number)
        compare("searchsorted", ordered[0].long(), number, right=True)


def test_counting():
    ids, values = small(500, dtype=torch.int64).abs()[::2], small(20, 30).T
    compare("bincount", ids)
    compare("bincount", ids, minlength=40)
    compare("bincount", ids, small(250))
    compare("bincount", ids, small(250, dtype=torch.float64))
    compare("histc", values, 16, -8, 8)
    compare("histc", values, bins=4)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_types(dtype):
    x = small(2, 24, dtype=dtype)
    compare("sort", x, stable=True)
    compare("sum", x, 1)
    compare("cumsum", x, 1)
    compare("amax", x, 1)


def test_sums_take_a_dtype():
    x = small(4, 30, dtype=torch.int16)
    compare("sum", x, 1, dtype=torch.float32)
    compare("cumsum", x.float(), 1, dtype=torch.float64)
    compare("cumsum", x.float(), 1, dtype=float)


def test_nans_and_zeros_order_as_in_pytorch():
    for descending in (False, True):
        compare("sort", SPECIALS, descending=descending, stable=True)
    for name in ("amin", "amax", "argmin", "argmax"):
        compare(name, SPECIALS)
        compare(name, SPECIALS.view(3, 3), 0)
    assert warpwave.topk(on_device(SPECIALS), 5).indices.tolist() == [1, 5, 3, 0, 8]


@pytest.mark.parametrize("shape", EMPTY_SHAPES, ids=str)
def test_empty_inputs_give_or_raise_what_pytorch_does(shape):
    x = small(*shape)
    calls = [(name,) for name in ("sum", "amax", "argmin", "nonzero", "histc", "unique")]
    calls += [("unique_consecutive", True, True), ("masked_select", x > 0)]
    for dim in range(len(shape)):
        calls += [(name, dim) for name in ("sort", "argsort", "cumsum", "sum", "amin", "argmax")]
        calls += [("topk", 0, dim), ("topk", 1, dim), ("kthvalue", 1, dim)]
    for name, *arguments in calls:
        try:
            getattr(torch, name)(x, *arguments)
        except (IndexError, RuntimeError) as error:
            with pytest.raises(type(error)):
                getattr(warpwave, name)(on_device(x), *arguments)
        else:
            compare(name, x, *arguments)


def test_empty_operands():
    compare("searchsorted", small(0), small(2, 3))
    compare("searchsorted", torch.arange(3.0), small(0))
    compare("bincount", small(0, dtype=torch.int64), minlength=3)


def test_merge():
    a, b = small(300).sort().values, small(82).sort().values[::2]
    for first, second in [(a, b), (a, b[:0]), (a[:0], b[:0]), (a.long(), b)]:
        found = warpwave.merge(on_device(first), on_device(second))
        assert_same(found, torch.cat([first, second]).sort().values)


@pytest.mark.parametrize("descending", [False, True])
def test_segmented_sort(descending):
    x, offsets = small(400), torch.tensor([2, 5, 5, 390])
    expected = torch.arange(400)
    for start, end in itertools.pairwise(offsets):
        expected[start:end] = start + x[start:end].argsort(descending=descending, stable=True)
    found = warpwave.segmented_sort(on_device(x), on_device(offsets), descending)
    assert_same((found.values, found.indices), (x[expected], expected))


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max", "prod"])
def test_segment_reduce(reduce):
    offsets = torch.tensor([0, 4, 4, 6, 7])
    compare("segment_reduce", small(7), reduce, offsets=offsets)
    compare("segment_reduce", small(3, 7).T, reduce, offsets=offsets, initial=2)


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_segment_reduce_by_lengths_and_in_batches(reduce):
    lengths = torch.tensor([[4, 0, 2, 1], [1, 3, 3, 0]])
    compare("segment_reduce", data=small(7), reduce=reduce, lengths=lengths[0])
    compare("segment_reduce", small(9, 2), reduce, lengths=lengths[1], unsafe=True)
    compare("segment_reduce", small(2, 7), reduce, lengths=lengths, axis=-1)
    offsets = torch.nn.functional.pad(lengths.cumsum(1), (1, 0))
    compare("segment_reduce", small(3, 7, 2).permute(2, 1, 0), reduce, offsets=offsets, axis=1)


def test_numpys_names_for_arguments():
    x = distinct(3, 5)
    for name, *arguments in [("sort",), ("argsort",), ("topk", 2), ("cumsum",)]:
        compare(name, x, *arguments, axis=0)
    for name, *arguments in [
        ("kthvalue", 2),
        ("sum",),
        ("amin",),
        ("amax",),
        ("argmin",),
        ("argmax",),
    ]:
        compare(name, x, *arguments, axis=0, keepdims=True)
    compare("sum", x, axis=None)
    compare("amax", x, axis=(0, 1), keepdim=True)


def test_out_is_resized_and_returned():
    x = on_device(small(3, 5))
    out = (x.new_empty(0), x.new_empty(0, dtype=torch.int64))
    found = warpwave.sort(x, out=out)
    assert found.values is out[0] and found.indices is out[1]
    assert_same(out, tuple(torch.sort(x, stable=True)))
    assert warpwave.argsort(x, 0, out=out[1]) is out[1]
    assert_same(out[1], x.argsort(dim=0, stable=True))
    total = x.new_empty(5, dtype=torch.float64)
    assert warpwave.sum(x, 0, out=total) is total
    assert_same(total, x.sum(0).double())


def test_a_lazily_negated_tensor_has_its_own_values():
    x = torch.complex(small(9), small(9)).to(DEVICE).conj().imag
    assert x.is_neg()
    assert_same(warpwave.sort(x), torch.sort(x, stable=True))
