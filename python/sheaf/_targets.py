"""The part of a tensor that an index reaches, so that a few rows cost little in a large one."""

import cmath
from typing import Any

import torch
from torch import Tensor

from sheaf import _torch
from sheaf._layouts import Layout, by_keys, in_slices, keys_in, reduced, spread, surely
from sheaf._tensors import LIBRARY, is_readable

# With so many times more places than members, and so many elements in all, it is quicker to visit
# only the places that are named.
_SPARSE, _MANY = 4, 1 << 16
_IN_PLACE = (torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int32, torch.int64)


def changed_in_place(reduce: str, out: Tensor, src: Tensor, index: Tensor, dim: int) -> bool:
    """Scatters straight into `out`, if that is quicker and PyTorch need not follow the steps."""
    if not (is_readable(out) and is_readable(src) and is_readable(index)) or torch.jit.is_tracing():
        return False
    is_tracked = torch.is_grad_enabled() and (out.requires_grad or src.requires_grad)
    is_locked = out.is_inference() and not torch.is_inference_mode_enabled()
    if is_tracked or is_locked or not out.is_contiguous() or out.is_neg():
        return False
    # With many members to a place, a reduction of whole bags is quicker.
    is_sparse = _SPARSE * out.shape[dim] > src.shape[dim]
    if reduce not in ("sum", "max", "min") or out.dtype not in _IN_PLACE or not is_sparse:
        return False
    LIBRARY.scatter_in_place(reduce, dim, (out, src, keys_in(index, src.shape, dim)))
    torch.autograd.graph.increment_version(out)
    return True


class Target:
    """The bags of the members of a tensor of `shape`, among `size` places of `elements` in all.

    If they are few, each member has a bag, and the first with an index gathers all that have it.
    """

    def __init__(self, shape: Any, index: Tensor, dim: int, size: int, elements: int) -> None:
        self._dim, self._places = dim, None
        if surely(size > _SPARSE * shape[dim]) and surely(elements >= _MANY):
            keys = keys_in(index, shape, dim)
            firsts = _torch.run("first_equal", {"size": size}, (in_slices(keys, dim),), None, ())
            index, size = firsts[0].reshape(keys.shape), shape[dim]
            self._keys, self._firsts = keys.long(), spread(index, shape, dim)
            self._places = spread(self._keys, shape, dim)
        self._shape, self._index, self._size = shape, index, size

    def layout(self) -> Layout:
        return by_keys(self._shape, self._index, self._dim, self._size)

    def read(self, whole: Tensor, src: Tensor | None = None) -> Tensor:
        """What is at each bag's place. With `src`, `whole` is about to change, so is not saved."""
        if self._places is not None and self._index.dim() == 1:
            return whole.index_select(self._dim, self._keys)
        if src is not None and torch.is_grad_enabled():
            is_saved = whole.requires_grad or (src.requires_grad and self._places is None)
            whole = whole.clone() if is_saved else whole
        return whole if self._places is None else whole.gather(self._dim, self._places)

    def write(self, whole: Tensor, values: Tensor) -> Tensor:
        """Members with one index all write the same bits to its place."""
        if self._places is None:
            return whole.copy_(values)
        repeated = values.detach().gather(self._dim, self._firsts)
        if values.requires_grad:
            own = torch.arange(self._size, device=values.device)
            repeated = values.where(self._firsts == spread(own, values.shape, self._dim), repeated)
        return whole.scatter_(self._dim, self._places, repeated.to(whole.dtype))

    def add(self, whole: Tensor, src: Tensor) -> Tensor:
        wider = "float32" if src.dtype in (torch.float16, torch.bfloat16) else None
        if not wider or self._places is None:
            sums = reduced("sum", src, self._index, self._dim, self._size, dtype=wider)
            # With what is there already, a sum that has overflowed may fit again.
            if not is_readable(sums) or cmath.isfinite(sums.detach().sum().item()):
                if self._places is None:
                    return whole.add_(sums)
                return whole.scatter_add_(self._dim, self._places, sums)
        return self.write(whole, self.layout().values("sum", src, self.read(whole, src)))

    def placed(self, whole: Tensor, places: Tensor, fill: int) -> Tensor:
        """A new tensor like `whole` with each bag's integer at its place, and `fill` at others."""
        if self._places is None:
            return places
        return self.write(places.new_full(whole.shape, fill), places)
