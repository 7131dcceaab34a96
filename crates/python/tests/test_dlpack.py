"""DLPack's corners."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from producer import (
    FLOAT4,
    FLOAT4_PAIR,
    FLOAT32,
    PADDED,
    READ_ONLY,
    Legacy,
    Producer,
    Versioned,
    describe,
)
from support import DEVICE, assert_same

import warpwave

MEMORY = np.arange(12, dtype="float32")


@pytest.mark.parametrize("major", [0, 1], ids=["legacy", "versioned"])
def test_strides_and_offsets(major):
    cases = [
        ((3, 4), None, 0, MEMORY.reshape(3, 4)),
        ((2, 2), (4, 1), 20, MEMORY.reshape(3, 4)[1:, 1:3]),
        ((3, 2), (-4, 2), 32, MEMORY.reshape(3, 4)[::-1, ::2]),
        ((12,), ((2**64 - 4) // 4,), 44, MEMORY[::-1]),  # As CuPy writes -1.
    ]
    for shape, strides, offset, same in cases:
        array = Producer(
            MEMORY, FLOAT32, shape, strides, offset=offset, flags=READ_ONLY, major=major
        )
        assert_array_equal(np.from_dlpack(warpwave.cumsum(array, 0)), same.cumsum(0))
        assert array.outstanding == 0


def test_a_result_goes_out_in_either_version():
    result = warpwave.cumsum(Producer(MEMORY, FLOAT32, (3, 4)), 1)
    assert describe(result, Legacy) == describe(result, Versioned)
    assert describe(result, Legacy)[1:] == (FLOAT32, [3, 4], [4, 1])
    tensor = torch.from_dlpack(result)
    del result
    assert tensor[-1].tolist() == [8, 17, 27, 38]


def test_results_join_the_array_namespace():
    class Namespaced(Producer):
        def __array_namespace__(self):
            return np

    assert_array_equal(
        warpwave.sum(Namespaced(MEMORY, FLOAT32, (12,))), np.float32(66), strict=True
    )


@pytest.mark.parametrize(
    ("dtype", "shape", "options", "error", "cause"),
    [
        (FLOAT32, (3,), {"major": 2}, RuntimeError, "version"),
        (FLOAT32, (3,), {"kind": 8}, RuntimeError, "DLPack type 8"),
        (FLOAT32, (-3,), {}, BufferError, "negative"),
        ((2, 32, 4), (3,), {}, NotImplementedError, "4 lanes"),
        (FLOAT4, (4,), {"flags": PADDED}, BufferError, "padded"),
        (FLOAT4, (4,), {}, NotImplementedError, "float4"),
    ],
)
def test_what_cannot_be_used_is_refused_and_freed(dtype, shape, options, error, cause):
    array = Producer(MEMORY, dtype, shape, **options)
    with pytest.raises(error, match=cause):
        warpwave.sort(array)
    assert array.outstanding == 0


CODES = np.tile(np.uint8([0x21, 0x43, 0x65, 0xF7]), (2, 4))
VALUES = np.tile(np.float32([0.5, 1, 1.5, 2, 3, 4, 6, -6]), (2, 4))
UNIT_SCALES = np.full((2, 1), 127, "uint8")


@pytest.mark.parametrize(("dtype", "shape"), [(FLOAT4, (2, 32)), (FLOAT4_PAIR, (2, 16))])
def test_float4_comes_in_as_jax_and_pytorch_send_it(dtype, shape):
    class Namespaced(Producer):
        def __array_namespace__(self):
            return np

    data = Namespaced(CODES, dtype, shape)
    quantized = warpwave.QuantizedTensor("mxfp4", (2, 32), data, UNIT_SCALES)
    assert np.shares_memory(quantized.data, CODES)
    assert_array_equal(quantized.dequantize(), VALUES)


@pytest.mark.parametrize("form", [Legacy, Versioned])
def test_float4_goes_out_in_the_form_asked_for(form):
    quantized = warpwave.QuantizedTensor("mxfp4", (2, 32), CODES, UNIT_SCALES)
    address = CODES.ctypes.data
    assert describe(quantized.float4("torch"), form) == (address, FLOAT4_PAIR, [2, 16], [16, 1])
    assert describe(quantized.float4("jax"), form) == (address, FLOAT4, [2, 32], [32, 1])


def test_pytorchs_float4_goes_both_ways():
    quantized = warpwave.quantize(torch.tensor(VALUES, device=DEVICE), "mxfp4")
    pairs = torch.from_dlpack(quantized.float4("torch"))
    assert (pairs.dtype, pairs.data_ptr()) == (torch.float4_e2m1fn_x2, quantized.data.data_ptr())
    scales = quantized.scales.view(torch.float8_e8m0fnu)
    joined = warpwave.QuantizedTensor("mxfp4", (2, 32), pairs, scales)
    assert_same((joined.data, joined.dequantize()), (torch.tensor(CODES), torch.tensor(VALUES)))


def test_jaxs_float4_goes_both_ways():
    jnp = pytest.importorskip("jax.numpy")
    data = jnp.asarray(VALUES, jnp.float4_e2m1fn)
    quantized = warpwave.QuantizedTensor("mxfp4", (2, 32), data, jnp.asarray(UNIT_SCALES))
    assert_array_equal(quantized.data, CODES, strict=True)
    assert_array_equal(quantized.dequantize(), VALUES)
    # JAX does not import this type, not even from itself.
    assert describe(quantized.float4("jax"), Legacy)[1:] == describe(data, Legacy)[1:]


@pytest.mark.gpu
def test_streams_are_ordered_through_the_protocol():
    class Disguised:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    size = 1 << 24
    warpwave.argsort(Disguised(torch.zeros(size, device=DEVICE)))
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(size, device=DEVICE)
        torch.cuda._sleep(100_000_000)
        x.copy_(torch.arange(size - 1, -1, -1, device=DEVICE))
        result = warpwave.argsort(Disguised(x))
        del x
        torch.zeros(size, device=DEVICE)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.from_dlpack(result).equal(torch.arange(size - 1, -1, -1, device=DEVICE))
