"""Times warpwave's Python calls beside PyTorch's, and prints a line of JSON for each workload."""

from __future__ import annotations

import argparse
import importlib.util
import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

ROWS, VOCABULARY, K = 64, 128_256, 50
IDS, ID_BOUND = 1 << 26, 1 << 20
# Few enough that the driver's queue never fills, and the host never waits for the device.
CALLS_IN_A_BATCH, BATCHES = 50, 9
# A shared host is slower for seconds at a time, so all calls take turns and the best turn counts.
TURNS = 5

Call = Callable[[Any], Any]


def topk_rows(shrink: int) -> tuple[Sequence[Any], Call]:
    """The inputs, and the call for either package."""
    import torch

    # PyTorch leaves the order of ties open, so there are none near the top.
    logits = torch.randn(ROWS, max(VOCABULARY >> shrink, K), device="cuda")
    while logits.topk(min(K + 1, logits.shape[1])).values.diff().eq(0).any():
        logits.normal_()
    return [logits], lambda package: package.topk(logits, K)


def sort_rows(shrink: int) -> tuple[Sequence[Any], Call]:
    """The inputs, and the call for either package."""
    import torch

    logits = torch.randn(ROWS, max(VOCABULARY >> shrink, 1), device="cuda")
    return [logits], lambda package: package.sort(logits, descending=True, stable=True)


def unique(shrink: int) -> tuple[Sequence[Any], Call]:
    """The inputs, and the call for either package."""
    import torch

    ids = torch.randint(ID_BOUND, (max(IDS >> shrink, 1),), device="cuda")
    return [ids], lambda package: package.unique(ids, return_counts=True)


WORKLOADS = {"py-topk-rows": topk_rows, "py-sort-rows": sort_rows, "py-unique": unique}


def device_seconds(call: Callable[[], Any], options: argparse.Namespace) -> float:
    """The median device time of a call, with a cold L2 cache."""
    import torch

    eviction = torch.empty(options.eviction_bytes, dtype=torch.uint8, device="cuda")
    # Looking the stream up for each event would cost the host as much as a call, and the device
    # would wait for that between the events.
    stream, runs = torch.cuda.current_stream(), options.warm_up_runs + options.timed_runs
    spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(runs)]
    for start, end in spans:
        eviction.zero_()
        start.record(stream)
        call()
        end.record(stream)
    torch.cuda.synchronize()
    milliseconds = [start.elapsed_time(end) for start, end in spans[options.warm_up_runs :]]
    return float(statistics.median(milliseconds)) / 1e3


def measure(name: str, options: argparse.Namespace) -> list[dict[str, Any]]:
    """Checks and times one workload."""
    import torch

    import warpwave

    inputs, call = WORKLOADS[name](options.shrink)
    results = call(torch)
    torch.testing.assert_close(call(warpwave), results, rtol=0, atol=0)
    row = {
        "call": name,
        "ours": device_seconds(lambda: call(warpwave), options),
        "peer": device_seconds(lambda: call(torch), options),
        "items": inputs[0].numel(),
        "bytes": sum(tensor.nbytes for tensor in (*inputs, *results)),
    }
    return [row]


def host_seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """The median time that a warm call takes to return, with freeing its results."""
    import torch

    times = []
    for _ in range(BATCHES):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS_IN_A_BATCH):
            function(*arguments, **options)
        times.append((time.perf_counter() - start) / CALLS_IN_A_BATCH)
    return statistics.median(times)


def measure_host() -> list[dict[str, Any]]:
    """Times each call with a result of fixed size, on a small vector and on a small matrix."""
    import torch

    import warpwave

    vector, matrix = torch.randn(1024, device="cuda"), torch.randn(8, 128, device="cuda")
    ordered, offsets = vector.sort().values, torch.arange(0, 1025, 128, device="cuda")
    calls: list[tuple[str, str, tuple[Any, ...], dict[str, Any]]] = []
    for shape, x in ("vector", vector), ("rows", matrix):
        for name in "sort", "argsort", "cumsum", "sum", "amin", "amax", "argmin", "argmax":
            calls.append((name, shape, (x, -1), {}))
        calls += [(name, shape, (x, 10), {}) for name in ("topk", "kthvalue")]
    calls += [
        ("searchsorted", "vector", (ordered, vector), {}),
        ("searchsorted", "number", (ordered, 0.5), {}),
        ("histc", "range", (vector, 100, -3, 3), {}),
        ("histc", "no range", (vector,), {}),
        ("merge", "vector", (ordered, ordered), {}),
        ("segmented_sort", "vector", (vector, offsets), {}),
        ("segment_reduce", "vector", (vector, "sum"), {"offsets": offsets}),
        ("quantize", "mxfp4", (matrix, "mxfp4"), {}),
        ("quantize", "nvfp4", (matrix, "nvfp4"), {}),
    ]
    calls += [(name, "columns", (matrix, 0), {}) for name in ("sort", "cumsum", "sum", "argmax")]
    calls += [(name, "columns", (matrix, 3, 0), {}) for name in ("topk", "kthvalue")]
    calls.append(("segment_reduce", "columns", (matrix, "mean"), {"offsets": offsets // 128}))
    quantized = warpwave.quantize(matrix, "mxfp4")

    def turn() -> Iterator[tuple[str, float, float | None]]:
        for name, variant, arguments, options in calls:
            ours = host_seconds(getattr(warpwave, name), *arguments, **options)
            peer = getattr(torch, name, None)
            yield f"{name}, {variant}", ours, peer and host_seconds(peer, *arguments, **options)
        yield "dequantize, mxfp4", host_seconds(quantized.dequantize), None

    rows = []
    for turns in zip(*(list(turn()) for _ in range(TURNS)), strict=True):
        names, ours, peers = zip(*turns, strict=True)
        rows.append({"call": names[0], "ours": min(ours), "peer": peers[0] and min(peers)})
    return rows


def main() -> None:
    """Prints PyTorch's version and the times in seconds, or null if a package is missing."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("id", choices=[*WORKLOADS, "py-host"])
    for name in "device", "shrink", "eviction-bytes", "warm-up-runs", "timed-runs":
        parser.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()

    answer = None
    if all(importlib.util.find_spec(package) for package in ("torch", "warpwave")):
        import torch

        if torch.cuda.is_available():
            torch.cuda.set_device(options.device)
            torch.manual_seed(1)
            rows = measure_host() if options.id == "py-host" else measure(options.id, options)
            answer = {"peer": f"PyTorch {torch.__version__}", "rows": rows}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
