"""A producer and a consumer of DLPack, written from its header."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from ctypes import c_void_p as pointer

FLOAT32, FLOAT4, FLOAT4_PAIR = (2, 32, 1), (17, 4, 1), (17, 4, 2)
READ_ONLY, PADDED = 1, 4
Deleter = ctypes.CFUNCTYPE(None, pointer)


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", pointer),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


class Legacy(ctypes.Structure):
    NAME = b"dltensor"
    _fields_ = [("tensor", Tensor), ("context", pointer), ("deleter", Deleter)]


class Versioned(ctypes.Structure):
    NAME = b"dltensor_versioned"
    _fields_ = [
        ("version", c_uint32 * 2),
        ("context", pointer),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Tensor),
    ]


def c_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = c_function("PyCapsule_New", ctypes.py_object, pointer, c_char_p, pointer)
capsule_pointer = c_function("PyCapsule_GetPointer", pointer, ctypes.py_object, c_char_p)


class Producer:
    """An array of a framework that warpwave does not know. It counts the capsules not yet freed."""

    def __init__(self, memory, dtype, shape, strides=None, *, offset=0, flags=0, kind=1, major=1):
        self.memory, self.kind, self.outstanding = memory, kind, 0
        sizes, steps = (
            numbers and (c_int64 * len(numbers))(*numbers) for numbers in (shape, strides)
        )
        tensor = Tensor(memory.ctypes.data, (kind, 0), len(shape), *dtype, sizes, steps, offset)
        deleter = Deleter(lambda _: setattr(self, "outstanding", self.outstanding - 1))
        if major:
            self.managed = Versioned((major, 0), None, deleter, flags, tensor)
        else:
            self.managed = Legacy(tensor, None, deleter)

    def __dlpack_device__(self):
        return self.kind, 0

    def __dlpack__(self, stream=None, **newer_options):
        if newer_options and isinstance(self.managed, Legacy):
            raise TypeError("unexpected keyword argument")
        self.outstanding += 1
        return new_capsule(ctypes.addressof(self.managed), self.managed.NAME, None)


def describe(array, form):
    capsule = array.__dlpack__(max_version=(1, 0) if form is Versioned else None)
    tensor = form.from_address(capsule_pointer(capsule, form.NAME)).tensor
    dtype = (tensor.code, tensor.bits, tensor.lanes)
    return tensor.data, dtype, tensor.shape[: tensor.rank], tensor.strides[: tensor.rank]
