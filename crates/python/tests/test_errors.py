"""Wrong calls raise what PyTorch raises, and leave the library usable."""

import numpy
import pytest
import torch
from support import DEVICE, compare, on_device, small

import warpwave

WRONG_CALLS = [
    "sort([1, 2])",
    "sort(x, 2)",
    "sort(x, -3)",
    "sort(x, 1.0)",
    "sort(x, True)",
    "sort(x, 0, 'yes')",
    "sort(x.cfloat())",
    "sort(x, 0, axis=1)",
    "sum(x, 0, True, keepdims=True)",
    "sum(x, range(2))",
    "sort(x, out=(x.clone(), x.clone()))",
    "sort(x, out=x)",
    "sort(tracked, 2)",
    "sort(tracked, 1.5)",
    "sort(tracked, out=(x.clone(), ids.clone()))",
    "topk(x, 5)",
    "topk(x, -1)",
    "topk(x, 1.5)",
    "topk(x, 2**70)",
    "topk(x.to('meta'), 5)",
    "kthvalue(x.to('meta'), 0)",
    "topk(x > 0, 1)",
    "kthvalue(x, 0)",
    "kthvalue(x, 5)",
    "kthvalue(x > 0, 1)",
    "cumsum(x)",
    "cumsum(x, 0, dtype=3)",
    "sum(x, (0, -2))",
    "sum(x, 2)",
    "sum(x, [0.5])",
    "amax(x[:0])",
    "amax(x[:0], 0)",
    "argmax(x[:0])",
    "argmin(x > 0)",
    "unique(x, dim=2)",
    "masked_select(x, x)",
    "masked_select(x, x.T > 0)",
    "masked_select(x, numpy.ones(4, bool))",
    "searchsorted(x, x.T)",
    "searchsorted(x, 1)",
    "searchsorted(x, x, side='up')",
    "searchsorted(x, x, side='left', right=True)",
    "searchsorted(x, x, sorter=x)",
    "bincount(x[0])",
    "bincount(ids[None])",
    "bincount(ids - 1)",
    "bincount(ids, x[0, :2])",
    "bincount(ids, minlength=-1)",
    "histc(x, 0)",
    "histc(x, 4, 2, 1)",
    "segment_reduce(x, 'median', offsets=ids)",
    "segment_reduce(x, 'sum')",
    "segment_reduce(x, 'sum', offsets=ids, axis=1)",
    "segment_reduce(x, 'sum', offsets=ids, axis=2)",
    "segment_reduce(x, 'sum', lengths=x[0])",
]


@pytest.mark.parametrize("call", WRONG_CALLS)
def test_the_exception_is_pytorchs(call):
    def attempt(package, device):
        x, ids = small(3, 4).to(device), torch.arange(4, device=device)
        names = {"x": x, "ids": ids, "tracked": x.clone().requires_grad_(), "numpy": numpy}
        eval(f"package.{call}", names | {"package": package})

    with pytest.raises(Exception) as expected:
        attempt(torch, "cpu")
    # PyTorch's versions and devices disagree on when it is this subclass.
    wanted = RuntimeError if expected.type is NotImplementedError else expected.type
    with pytest.raises(wanted):
        attempt(warpwave, DEVICE)


@pytest.mark.filterwarnings("ignore:.*(beta|prototype|deprecated)")
@pytest.mark.parametrize(
    "make",
    [
        lambda x: x.to_sparse(),
        lambda x: x.to_sparse_csr(),
        lambda x: x.to_sparse().requires_grad_(),
        lambda x: torch.nested.nested_tensor(list(x)),
    ],
)
def test_other_layouts_are_not_implemented(make):
    x = make(on_device(small(3, 4)))
    # For some it is the subclass.
    with pytest.raises(RuntimeError):
        torch.sort(x)
    with pytest.raises(NotImplementedError):
        warpwave.sort(x)


def test_numpys_flat_sort_is_not_taken_for_one_along_the_last_dim():
    with pytest.raises(TypeError):
        warpwave.sort(on_device(small(3, 4)), axis=None)


def test_bad_offsets_are_reported_once():
    x, offsets = on_device(small(10)), on_device(torch.tensor([0, 99]))
    with pytest.raises(RuntimeError, match="out of range"):
        warpwave.segmented_sort(x, offsets)
        warpwave.synchronize()
    warpwave.synchronize()
    compare("sum", small(10))


@pytest.mark.gpu
def test_bad_offsets_are_reported_by_the_next_call():
    x = on_device(small(10))
    warpwave.segment_reduce(x, "sum", offsets=on_device(torch.tensor([0, 99])))
    torch.cuda.synchronize()
    with pytest.raises(RuntimeError, match="an earlier warpwave call"):
        warpwave.sum(x)
    compare("sum", small(10))


def test_running_out_of_memory_can_be_caught():
    with pytest.raises(torch.OutOfMemoryError):
        warpwave.sort(on_device(small(1)).expand(2**44))
    with pytest.raises(MemoryError):
        warpwave.cumsum(numpy.broadcast_to(numpy.float32(1), 2**44), 0)
    compare("sort", small(10), stable=True)


@pytest.mark.gpu
def test_running_out_of_scratch_can_be_caught():
    before = torch.cuda.memory_allocated()
    with pytest.raises(torch.OutOfMemoryError):
        warpwave.topk(on_device(small(2, 1)).expand(2, 2**40), 1)
    assert torch.cuda.memory_allocated() <= before


@pytest.mark.gpu
def test_devices_must_agree():
    with pytest.raises(RuntimeError, match="same device"):
        warpwave.masked_select(on_device(small(4)), small(4) > 0)
