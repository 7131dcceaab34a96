"""The tests run on the device that WARPWAVE_TEST_DEVICE names, by default the emulator."""

import gc
import os

import pytest

os.environ["WARPWAVE_DEVICE"] = os.environ.get("WARPWAVE_TEST_DEVICE", "emu")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
pytest.register_assert_rewrite("support")


def pytest_runtest_setup(item):
    import support
    import torch

    if support.ON_GPU:
        torch.cuda.set_device(support.DEVICE)
    elif item.get_closest_marker("gpu"):
        pytest.skip("needs a GPU, named by WARPWAVE_TEST_DEVICE")
    if item.get_closest_marker("gpu"):
        # It may capture a graph. That is ruined if an earlier test's garbage is collected meanwhile
        # and holds a graph or a kernel, which JAX and PyTorch then destroy.
        while gc.collect():
            pass
    torch.manual_seed(1)
