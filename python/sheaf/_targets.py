"""The part of a tensor that an index reaches, so that a few rows cost little in a large one."""

from typing import Any

import torch
from torch import Tensor

from sheaf import _torch
from sheaf._layouts import MANY, ByKeys, aligned, in_slices, unrepeated

# With so many times more places than members, it is quicker to visit only those that are named.
_SPARSE = 16


def is_sparse(length: int, size: int, elements: int) -> bool:
    """Whether `length` members name few of `size` places, which have so many elements in all."""
    if not torch.compiler.is_compiling():
        return size > _SPARSE * length and elements >= MANY
    from torch.fx.experimental.symbolic_shapes import statically_known_true as is_known

    return bool(is_known(size > _SPARSE * length) and is_known(elements >= MANY))


def compacted(shape: Any, index: Tensor, dim: int, size: int) -> ByKeys:
    """A bag for each member, in which the first with an index gathers all that have it.

    `index` is unrepeated, and is checked against `size`.
    """
    keys = in_slices(index, dim)
    firsts = _torch.run("first_equal", {"size": size}, (keys,), None, ())[0]
    if index.dim() > 1:
        firsts = firsts // max(keys.shape[2], 1) % max(shape[dim], 1)
    return ByKeys(shape, firsts.reshape(index.shape), dim, shape[dim])


class Target:
    """A tensor with a place along `dim` for each bag of `layout`."""

    def __init__(self, whole: Tensor, layout: ByKeys) -> None:
        self._whole, self.layout = whole, layout

    def read(self) -> Tensor:
        """What is at each bag's place. It may be the tensor itself."""
        return self._whole

    def write(self, values: Tensor) -> Tensor:
        return self._whole.copy_(values)

    def add(self, sums: Tensor) -> Tensor:
        """The sums may be of a wider type, and are 0 for empty bags."""
        return self._whole.add_(sums)

    def placed(self, values: Tensor, fill: int) -> Tensor:
        """A new tensor with each bag's integer at its place, and `fill` at any others."""
        return values


class _Touched(Target):
    """The same for compacted bags. Members with one index all write the same bits to its place."""

    def __init__(self, whole: Tensor, shape: Any, index: Tensor, dim: int) -> None:
        self._shape, self._dim = shape, dim
        index = unrepeated(index, shape, dim)
        super().__init__(whole, compacted(shape, index, dim, whole.shape[dim]))
        self._index, self._places = index, self._spread(index)

    def _spread(self, index: Tensor) -> Tensor:
        return aligned(index.long(), len(self._shape), self._dim).expand(self._shape)

    def read(self) -> Tensor:
        whole = self._whole
        if self._index.dim() == 1:
            return whole.index_select(self._dim, self._index)
        # `gather` saves its input for the gradient, and that may be about to change.
        is_saved = whole.requires_grad and torch.is_grad_enabled()
        return (whole.clone() if is_saved else whole).gather(self._dim, self._places)

    def write(self, values: Tensor) -> Tensor:
        firsts = self._spread(self.layout.index)
        values = values.to(self._whole.dtype)
        repeated = values.detach().gather(self._dim, firsts)
        if values.requires_grad:
            own = self._spread(torch.arange(self.layout.length, device=firsts.device))
            repeated = torch.where(firsts == own, values, repeated)
        return self._whole.scatter_(self._dim, self._places, repeated)

    def add(self, sums: Tensor) -> Tensor:
        if sums.dtype != self._whole.dtype:
            return self.write(self.read() + sums)
        return self._whole.scatter_add_(self._dim, self._places, sums)

    def placed(self, values: Tensor, fill: int) -> Tensor:
        repeated = values.gather(self._dim, self._spread(self.layout.index))
        return values.new_full(self._whole.shape, fill).scatter_(self._dim, self._places, repeated)


def target_in(whole: Tensor, shape: Any, index: Tensor, dim: int) -> Target:
    """Where in `whole` the members of a tensor of `shape` belong."""
    size = whole.shape[dim]
    if is_sparse(shape[dim], size, whole.numel()):
        return _Touched(whole, shape, index, dim)
    return Target(whole, ByKeys(shape, index, dim, size))
