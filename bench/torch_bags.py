"""PyTorch's ways to reduce bags, from which the rows of cases.py are built."""

import torch
from torch import Tensor
from torch.nn import functional


class Bags:
    """One call's bags. What a way needs of the offsets or keys is worked out once, on the clock."""

    def __init__(self, way: str, given: Tensor, by_keys: bool, rows: int, count: int) -> None:
        self.way, self.given, self.by_keys = way, given, by_keys
        self.rows, self.count = rows, count
        # By hand, as the compiler cannot trace cached_property.
        self.known: dict[str, Tensor] = {}

    @property
    def lengths(self) -> Tensor:
        if "lengths" not in self.known:
            self.known["lengths"] = self.count_rows()
        return self.known["lengths"]

    def count_rows(self) -> Tensor:
        if not self.by_keys:
            return self.given.diff()
        ones = self.given.new_ones(1).expand(self.rows)
        return self.given.new_zeros(self.count).scatter_add_(0, self.given, ones)

    @property
    def ids(self) -> Tensor:
        if self.by_keys:
            return self.given
        if "ids" not in self.known:
            self.known["ids"] = torch.repeat_interleave(self.lengths, output_size=self.rows)
        return self.known["ids"]

    def reduce(self, x: Tensor, how: str) -> Tensor:
        if self.way == "segment_reduce":
            return torch.segment_reduce(x, how, offsets=self.given, unsafe=True)
        if self.way == "embedding_bag":
            if how == "min":
                return -self.reduce(-x, "max")
            rows = torch.arange(self.rows, device=x.device)
            return functional.embedding_bag(rows, x, self.given, mode=how, include_last_offset=True)
        out = x.new_zeros(self.count, *x.shape[1:])
        if self.way == "index_add_" and how == "sum":
            return out.index_add_(0, self.ids, x)
        cells = self.ids[:, None].expand_as(x) if x.dim() > 1 else self.ids
        if how == "sum":
            return out.scatter_add_(0, cells, x)
        return out.scatter_reduce_(0, cells, x, f"a{how}", include_self=False)

    def median(self, x: Tensor) -> Tensor:
        starts = self.lengths.cumsum(0) - self.lengths
        if self.way == "sort":
            values, order = x.movedim(0, -1).contiguous().sort()
            by_bag = self.ids[order].sort(stable=True).indices
            middles = (starts + self.lengths // 2).clamp(max=self.rows - 1)
            return values.gather(-1, by_bag[..., middles])
        ids = self.ids
        if self.by_keys:
            ids, order = ids.sort()
            x = x[order]
        if self.way == "loop":
            return torch.stack([bag.median(0).values for bag in x.split(self.lengths.tolist())])
        padded = x.new_full((self.count, int(self.lengths.max()), *x.shape[1:]), torch.nan)
        padded[ids, torch.arange(self.rows, device=x.device) - starts[ids]] = x
        return padded.nanmedian(1).values

    def softmax(self, x: Tensor) -> Tensor:
        terms = (x - self.reduce(x.detach(), "max").index_select(0, self.ids)).exp()
        return terms / self.reduce(terms, "sum").index_select(0, self.ids)

    def several(self, x: Tensor) -> Tensor:
        counts = self.lengths.clamp(min=1).view(-1, *[1] * (x.dim() - 1))
        mean = self.reduce(x, "sum") / counts
        deviation = (self.reduce(x * x, "sum") / counts - mean * mean).clamp(min=1e-5).sqrt()
        return torch.stack([mean, self.reduce(x, "max"), self.reduce(x, "min"), deviation], 1)
