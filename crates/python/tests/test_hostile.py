"""Hostile arguments give an exception or some result. Nothing panics, hangs or leaves its bounds.

A panic is no `Exception`, so it fails these tests. The emulator checks each access of a kernel.
"""

import contextlib
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from producer import FLOAT32, Producer
from support import DEVICE, ON_GPU, assert_same, compare, on_device, small

import warpwave

REFUSALS = (
    TypeError,
    ValueError,
    IndexError,
    RuntimeError,
    OverflowError,
    MemoryError,
    BufferError,
)
# The kernels for small tensors take the first, and the primitives the second.
LENGTHS = [40, 3000]


def ids(*numbers):
    return torch.tensor(numbers, device=DEVICE)


@contextlib.contextmanager
def reported():
    """The work inside has bad indices. They are reported once, and leave the library usable."""
    with pytest.raises(RuntimeError, match="out of range"):
        yield
        warpwave.synchronize()
    warpwave.synchronize()
    compare("sum", small(10))


@pytest.mark.parametrize("length", LENGTHS)
def test_offsets_that_fall_or_leave_the_input(length):
    x = on_device(small(length))
    for offsets in [(0, 30, 10, 40), (0, length + 1), (-1, 5), (0, 2**63 - 1), (-(2**63), 2**32)]:
        with reported():
            warpwave.segmented_sort(x, ids(*offsets))
        with reported():
            warpwave.segment_reduce(x, "sum", offsets=ids(*offsets))
        with reported():
            warpwave.segment_reduce(x.expand(2, -1), "sum", offsets=ids(offsets, offsets), axis=1)


@pytest.mark.parametrize("length", LENGTHS)
def test_lengths_that_do_not_add_up(length):
    x, wrapping = on_device(small(length)), (2**63 - 1, 2**63 - 1, length + 2)
    for lengths in [(3, 4), (length, 1), (-1, length + 1), wrapping]:
        with reported():
            warpwave.segment_reduce(x, "sum", lengths=ids(*lengths))
    with reported():
        warpwave.segment_reduce(x, "sum", lengths=ids(length, 1), unsafe=True)
    with reported():
        warpwave.segment_reduce(x.view(-1, 1)[:, :0], "sum", lengths=ids(3, 4))


def test_sorters_out_of_range():
    x = on_device(small(3))
    for sorter, values in itertools.product([(0, 1, 3), (0, -1, 2), (2**62, 0, 1)], [x, 1.0]):
        with reported():
            warpwave.searchsorted(x, values, sorter=ids(*sorter))


@pytest.mark.parametrize("length", LENGTHS)
def test_unsorted_input_gives_nothing_from_elsewhere(length):
    """The operands lie between values that must not show in a result."""
    fenced = torch.full((3, length), 99.0)
    fenced[1] = small(length)
    x = on_device(fenced)[1]
    assert warpwave.merge(x, x[5:]).shape == (2 * length - 5,)
    for values in (x, 0.5):
        places = warpwave.searchsorted(x, values)
        assert places.min() >= 0 and places.max() <= length
    assert warpwave.merge(x, x[5:]).ne(99).all()


MISMATCHES = [
    "masked_select(x, x[1:] > 0)",
    "searchsorted(x, x, sorter=n[1:])",
    "searchsorted(x.view(2, 16), x.view(4, 8))",
    "bincount(n, x[1:])",
    "merge(x, x.view(2, 16))",
    "segmented_sort(x, n[:0])",
    "segmented_sort(x, n.view(2, 16))",
    "segmented_sort(x.view(2, 16), n)",
    "segment_reduce(x.view(2, 16), 'sum', offsets=n.view(4, 8), axis=1)",
    "segment_reduce(x, 'sum', lengths=n[0])",
    "linear(x[1:].bfloat16(), q)",
    "linear(x.bfloat16(), q, x)",
    "QuantizedTensor('mxfp4', (1, 64), q.data, q.scales)",
    "QuantizedTensor('nvfp4', (1, 32), q.data, q.scales.repeat(1, 2), x).dequantize()",
    "QuantizedTensor('mxfp4', (-1, 32), q.data, q.scales).dequantize()",
    "merge(x, x.cpu().numpy())",
    "merge(x, Pretender())",
]
ABSURDITIES = [
    "sort(x, -2**63)",
    "sort(x, 10**5000)",
    "topk(x, 2**63 - 1)",
    "sum(x, [0] * 10**6)",
    "sum(x.view([1] * 70 + [32]))",
    "sum(x[:0].view(0, 2**62), 0)",
    "cumsum(x[0].expand(2**31, 2**31), 0)",
    "merge(x[0].expand(2**61), x[0].expand(2**61))",
    "masked_select(x[0].expand(2**40, 1), (x[0] > 0).expand(2**40))",
    "segment_reduce(x, 'sum', lengths=n[0].expand(2**50))",
    "segment_reduce(x, 'sum', offsets=n, axis=-2**63)",
    "searchsorted(x, 10**60)",
    "bincount(n, minlength=2**63 - 1)",
    "bincount(n + 2**62)",
    "histc(x, 2**62)",
    "histc(x, 4, 0, 10**400)",
    "histc(x, 4, float('nan'), 1)",
    "quantize(x[0].expand(2**50), 'mxfp4')",
    "TensorDesc('float4', range(2**60))",
    "TensorDesc('f64', [2**62, 2**62])",
    "TensorDesc('f32', [2], [2**70])",
    "load(range(2**60), 'numpy')",
]


class Pretender:
    """`isinstance` takes it for a tensor."""

    __class__ = torch.Tensor


@pytest.mark.parametrize("call", MISMATCHES + ABSURDITIES)
def test_what_cannot_be_is_refused(call):
    x = on_device(small(32))
    names = {"x": x, "n": ids(*range(32)), "q": warpwave.quantize(x[None], "mxfp4")}
    with pytest.raises(REFUSALS):
        eval(f"warpwave.{call}", globals(), names)
    compare("sum", small(10))


def test_a_quantized_tensor_whose_parts_were_swapped():
    x = on_device(small(2, 32))
    for name, value in [("data", x[0].byte()[:3]), ("shape", (2**40, 32)), ("format", "nvfp4")]:
        quantized = warpwave.quantize(x, "mxfp4")
        setattr(quantized, name, value)
        for use in (warpwave.QuantizedTensor.dequantize, warpwave.PreparedWeight):
            with pytest.raises(REFUSALS):
                use(quantized)


def test_empty_tensors_with_absurd_sizes():
    x = torch.empty(2**40, 0, 2**20, device=DEVICE)
    assert warpwave.sort(x, 1).values.shape == warpwave.cumsum(x, 0).shape == x.shape
    assert warpwave.topk(x, 5, 0).indices.shape == (5, 0, 2**20)
    assert warpwave.nonzero(x).shape == (0, 3)
    assert warpwave.sum(x) == 0
    assert warpwave.quantize(x, "mxfp4").dequantize().shape == x.shape


def test_a_tensor_whose_storage_was_freed():
    x = on_device(small(8))
    x.untyped_storage().resize_(0)
    with pytest.raises(REFUSALS):
        warpwave.sum(x)


def test_any_argument_in_any_place():
    x, rng = on_device(small(4, 6)), random.Random(1)
    arrays = [x, x[0], x[:0], x[0, 0], ids(0, 2, 4), ids(3, 1, -7), x.to("meta"), np.ones(4, "f")]
    values = [*arrays, None, True, -1, 0, 1, 3, 2**63, 0.5, "sum", "mxfp4", (), (0, 0), object()]
    names = ["sort", "topk", "kthvalue", "sum", "amax", "argmax", "searchsorted", "masked_select"]
    names += ["segmented_sort", "quantize"]
    results = 0
    for _ in range(3000):
        call = getattr(warpwave, rng.choice(names))
        with contextlib.suppress(*REFUSALS):
            call(rng.choice(arrays[:4]), *rng.choices(values, k=rng.randrange(3)))
            results += 1
    with contextlib.suppress(RuntimeError):
        warpwave.synchronize()
    assert results > 300
    compare("sum", small(10))


@pytest.mark.gpu
def test_arrays_of_another_device():
    x, n = on_device(small(32)), ids(0, 32)
    weight = warpwave.PreparedWeight(warpwave.quantize(x[None].cpu(), "mxfp4"))
    for call in [
        lambda: warpwave.merge(x.cpu(), x),
        lambda: warpwave.searchsorted(x, x, sorter=x.argsort().cpu()),
        lambda: warpwave.segmented_sort(x, n.cpu()),
        lambda: warpwave.segment_reduce(x.cpu(), "sum", lengths=n),
        lambda: warpwave.bincount(n, x[:2].cpu()),
        lambda: warpwave.linear(x.bfloat16(), weight),
    ]:
        with pytest.raises(RuntimeError, match="same device"):
            call()


MEMORY = np.arange(12, dtype="float32")
LIES = {
    "no memory": lambda tensor: setattr(tensor, "data", None),
    "no sizes": lambda tensor: setattr(tensor, "shape", None),
    "negative rank": lambda tensor: setattr(tensor, "rank", -1),
    "no bits": lambda tensor: setattr(tensor, "bits", 0),
    "no lanes": lambda tensor: setattr(tensor, "lanes", 0),
    "unknown type": lambda tensor: setattr(tensor, "code", 200),
    "offset that wraps": lambda tensor: setattr(tensor, "byte_offset", 2**64 - 4),
    "sizes that overflow": lambda tensor: tensor.shape.__setitem__(0, 2**62),
    "stride past all memory": lambda tensor: tensor.strides.__setitem__(0, 2**55),
    "stride below address 0": lambda tensor: tensor.strides.__setitem__(0, -(2**50)),
    "absent GPU": lambda tensor: setattr(tensor, "device", (2, 999)),
    "negative GPU": lambda tensor: setattr(tensor, "device", (2, -1)),
}


@pytest.mark.parametrize("lie", LIES.values(), ids=LIES)
def test_a_producer_that_lies_is_refused_and_freed(lie):
    array = Producer(MEMORY, FLOAT32, (3, 4), (4, 1))
    lie(array.managed.tensor)
    with pytest.raises(REFUSALS):
        warpwave.sum(array)
    assert array.outstanding == 0


def test_a_producer_with_very_many_dimensions():
    with pytest.raises(RuntimeError, match="dimensions"):
        warpwave.sum(Producer(MEMORY[1:], FLOAT32, (1,) * 10**5 + (2,), (-1,) * (10**5 + 1)))


def test_a_producer_that_gives_no_fresh_capsule():
    used = MEMORY.__dlpack__()
    torch.from_dlpack(used)
    for wrong in (None, 7, used, torch.Tensor):
        array = Producer(MEMORY, FLOAT32, (12,))
        array.__dlpack__ = lambda wrong=wrong, **_: wrong
        with pytest.raises((TypeError, ValueError)):
            warpwave.sum(array)


def test_threads_get_their_own_errors_and_results():
    """Each has its own stream. Two of the four pass bad offsets."""

    def work(index):
        stream = torch.cuda.Stream(DEVICE) if ON_GPU else None
        with torch.cuda.stream(stream) if stream else contextlib.nullcontext():
            x = on_device(small(LENGTHS[index // 2]))
            for _ in range(100 if ON_GPU else 3):
                assert_same(warpwave.sort(x), x.sort(stable=True))
                with pytest.raises(RuntimeError) if index % 2 else contextlib.nullcontext():
                    warpwave.segment_reduce(x, "sum", offsets=ids(0, len(x) + index % 2)).cpu()
                    warpwave.sum(x)
                with pytest.raises(IndexError):
                    warpwave.sort(x, 5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
