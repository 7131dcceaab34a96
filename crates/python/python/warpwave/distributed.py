"""Sort and top-k of a tensor that is sharded across a `torch.distributed` process group.

Each rank passes its shard. The whole tensor is the shards joined along `dim` in the order of the
ranks; they may differ in that size, and be empty. Every rank of the group must make the call, with
the same options. PyTorch moves the data. The results have no gradients.
"""

from __future__ import annotations

import zlib
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ._calls import ordering
from ._types import ValuesIndices

__all__ = ["sort", "topk"]

# The search for the shards' borders settles this many bits of a key with each collective.
_DIGIT_BITS = 8
_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, group: Any = None
) -> ValuesIndices[Tensor]:
    """This rank's shard of the whole tensor's stable sort, with indices into the whole tensor.

    Whatever the values, the new shards have the sizes that `torch.tensor_split` gives: they differ
    by at most one.
    """
    shard = _Shard(input, dim, group, ("sort", descending))
    values, indices = ordering.sort(shard.rows, descending=descending)
    indices += shard.start
    if shard.total == 0 or len(values) == 0:
        values, indices = (part.reshape(len(part), shard.even_length) for part in (values, indices))
    else:
        exchange = _Exchange(shard, _cuts(shard, _keys(values, descending)))
        # What arrives is in the order of the ranks, so a stable sort keeps ties in index order.
        values, order = ordering.sort(exchange(values), descending=descending)
        indices = exchange(indices).gather(1, order)
    pair: ValuesIndices[Tensor] = torch.return_types.sort(shard.shaped(values, indices))
    return pair


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, *, group: Any = None
) -> ValuesIndices[Tensor]:
    """The whole tensor's top `k`, sorted and with indices into it. Every rank gets all of them."""
    shard = _Shard(input, dim, group, ("topk", k, largest))
    if not 0 <= k <= shard.total:
        raise RuntimeError(f"k is {k}, but the shards have {shard.total} items along dim {dim}")
    counts = [min(k, length) for length in shard.lengths]
    values, indices = ordering.topk(shard.rows, counts[shard.rank], largest=largest)

    def from_all_ranks(own: Tensor) -> Tensor:
        padded = own.new_empty(len(own), max(counts))
        padded[:, : own.shape[1]] = own
        parts = zip(shard.all_gather(padded), counts, strict=True)
        return torch.cat([part[:, :count] for part, count in parts], dim=1)

    values, order = ordering.topk(from_all_ranks(values), k, largest=largest)
    indices = from_all_ranks(indices + shard.start).gather(1, order)
    pair: ValuesIndices[Tensor] = torch.return_types.topk(shard.shaped(values, indices))
    return pair


class _Shard:
    """A rank's input as rows along `dim`, and what it knows of the other ranks'."""

    def __init__(self, input: Tensor, dim: int, group: Any, options: tuple[Any, ...]) -> None:
        if not isinstance(input, Tensor):
            raise TypeError(f"expected a torch.Tensor, but got {type(input).__name__}")
        if input.dim() == 0:
            raise IndexError("a shard needs a dimension to be sharded along")
        self.group, self.rank, self.ranks = group, dist.get_rank(group), dist.get_world_size(group)
        if self.rank < 0:
            raise RuntimeError("this process is not in the group")
        moved = input.detach().movedim(dim, -1)
        self._dim, self._outer, length = dim, moved.shape[:-1], moved.shape[-1]
        self.rows = moved.reshape(self._outer.numel(), length)

        call = (options, dim % input.dim(), tuple(self._outer), input.dtype)
        facts = torch.tensor([length, zlib.crc32(repr(call).encode())], device=input.device)
        self.lengths, checksums = self.all_gather(facts).T.tolist()
        if len(set(checksums)) > 1:
            raise RuntimeError(
                f"the ranks differ in the call, dim, other sizes or dtype; this one has {call}"
            )
        self.start, self.total = sum(self.lengths[: self.rank]), sum(self.lengths)
        size, longer = divmod(self.total, self.ranks)
        # Where even shards start and end.
        self.borders = [rank * size + min(rank, longer) for rank in range(self.ranks + 1)]
        self.even_length = size + (self.rank < longer)

    def all_gather(self, own: Tensor) -> Tensor:
        """Every rank's tensor, stacked. It travels as bytes, as backends lack some types."""
        gathered = own.new_empty(self.ranks, *own.shape)
        if own.numel() > 0:
            parts = list(_bytes(gathered).view(self.ranks, -1))
            dist.all_gather(parts, _bytes(own).view(-1), self.group)
        return gathered

    def shaped(self, *results: Tensor) -> tuple[Tensor, ...]:
        """Rows of results, with the input's dimensions."""
        return tuple(
            rows.reshape(*self._outer, rows.shape[1]).movedim(-1, self._dim).contiguous()
            for rows in results
        )


def _bytes(items: Tensor) -> Tensor:
    """A row of bytes for each item."""
    flat = items.contiguous().view(-1)
    return flat.as_strided(flat.shape, (1,)).view(torch.uint8).view(len(flat), items.itemsize)


def _keys(values: Tensor, descending: bool) -> Tensor:
    """Signed integers of the same width that ascend, and tie, as the sort orders the values."""
    keys = values.view(_SIGNED[values.itemsize])
    limits = torch.iinfo(keys.dtype)
    if values.is_floating_point():
        magnitudes = keys & limits.max
        keys = torch.where(keys < 0, -magnitudes, magnitudes).masked_fill(
            values.isnan(), limits.max
        )
    elif not values.dtype.is_signed:
        keys = keys ^ limits.min
    return ~keys if descending else keys


def _cuts(shard: _Shard, keys: Tensor) -> Tensor:
    """Where each rank cuts each of its sorted rows, as [sender, row, receiver + 1] positions.

    The key at each border of the result is found digit by digit. Items with that very key are then
    dealt out in the order of the ranks, which keeps the sort stable and the shards even.
    """
    rows, device = len(keys), keys.device
    borders = torch.tensor(shard.borders, device=device)[1:-1]

    def count(probes: Tensor, right: bool = False) -> Tensor:
        found: Tensor = ordering.searchsorted(keys, probes.to(keys.dtype).flatten(1), right=right)
        return found.view(probes.shape)

    # Each ends as the greatest key that has no more items below it than lie before its border.
    splitters = torch.full((rows, len(borders)), torch.iinfo(keys.dtype).min, device=device)
    digits = torch.arange(1, 1 << _DIGIT_BITS, device=device)
    for shift in reversed(range(0, 8 * keys.itemsize, _DIGIT_BITS)):
        below = count(splitters[..., None] + (digits << shift))
        dist.all_reduce(below, group=shard.group)
        splitters += (below <= borders[:, None]).sum(-1) << shift

    bounds = shard.all_gather(torch.stack([count(splitters), count(splitters, right=True)]))
    below, ties = bounds[:, 0], bounds[:, 1] - bounds[:, 0]
    wanted = borders - below.sum(0) - (ties.cumsum(0) - ties)
    ends = torch.tensor(shard.lengths, device=device).view(-1, 1, 1).expand(-1, rows, 1)
    return torch.cat([torch.zeros_like(ends), below + wanted.clamp(min=0).minimum(ties), ends], 2)


class _Exchange:
    """Sends each piece of the sorted rows to its rank, and joins the pieces that arrive."""

    def __init__(self, shard: _Shard, cuts: Tensor) -> None:
        self._group = shard.group
        pieces = cuts.diff(dim=2)
        sent, received = pieces[shard.rank], pieces[:, :, shard.rank]
        self._sent, self._received = torch.stack([sent.sum(0), received.sum(1)]).tolist()
        self._rows, self._length = len(sent), shard.even_length
        # Items travel rank by rank, and are kept row by row.
        self._by_receiver = _transposition(sent, sum(self._sent))
        self._by_row = _transposition(received, sum(self._received))

    def __call__(self, rows: Tensor) -> Tensor:
        sent = _bytes(rows.view(_SIGNED[rows.itemsize]).flatten()[self._by_receiver])
        received = rows.new_empty(sum(self._received), dtype=_SIGNED[rows.itemsize])
        dist.all_to_all_single(_bytes(received), sent, self._received, self._sent, self._group)
        return received[self._by_row].view(rows.dtype).view(self._rows, self._length)


def _transposition(lengths: Tensor, total: int) -> Tensor | slice:
    """The indices that put a matrix of pieces with these lengths from row into column order."""
    if 1 in lengths.shape:
        return slice(None)
    starts = (lengths.flatten().cumsum(0).view(lengths.shape) - lengths).T.flatten()
    lengths = lengths.T.flatten()
    moves = (starts - (lengths.cumsum(0) - lengths)).repeat_interleave(lengths, output_size=total)
    return moves + torch.arange(total, device=lengths.device)
