"""The family types: jobs by offsets and by keys in the types other than float32, and the forms of
`sheaf.scatter`, beside PyTorch."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import sheaf
from contest import Row, Ways

DTYPES = ("float64", "int64", "int32", "bfloat16", "float16")
# The rows, the bags and the width, on a GPU.
KEYS = {
    "small": (1e4, 3000, 64),
    "wide": (1e6, 1e5, 128),
    "narrow": (1e6, 1e5, 8),
    "scalars-in-few": (2**25, 100, 1),
    "scalars-in-many": (2**25, 1e6, 1),
}
OFFSETS = {"tiny": (2**21, 2**19, 64), "slides": (2**18, 16, 512), "scalars": (2**25, 2**20, 1)}


def _input(shape: tuple[int, ...], dtype: str, device: str) -> Tensor:
    torch.manual_seed(0)
    return (torch.randn(shape, device=device) * 4).to(getattr(torch, dtype))


def _scattered(x: Tensor, dim: int, index: Tensor, bags: int, operation: str) -> Tensor:
    out = x.new_zeros([bags if axis == dim else length for axis, length in enumerate(x.shape)])
    if operation == "sum":
        return out.scatter_add_(dim, index, x)
    return out.scatter_reduce_(dim, index, x, "amax", include_self=False)


def _job(job: str, operation: str, sizes: tuple[int, ...], dtype: str, device: str) -> Ways:
    rows, bags, width = sizes
    x, keys = _input((rows, width), dtype, device), torch.randint(bags, (rows,), device=device)
    offsets = torch.nn.functional.pad(keys.bincount(minlength=bags).cumsum(0), (1, 0))
    reduce: Callable[..., Any] = getattr(sheaf, operation)

    def own() -> Any:
        if job == "keys":
            return reduce(x, sheaf.Segments.from_keys(keys, bags), empty=0)
        return reduce(x, sheaf.Segments.from_offsets(offsets, rows), empty=0)

    def index() -> Tensor:
        return keys if job == "keys" else torch.repeat_interleave(offsets.diff(), output_size=rows)

    ways: Ways = {
        "Sheaf": own,
        "scatter": lambda: _scattered(x, 0, index()[:, None].expand_as(x), bags, operation),
    }
    if operation == "sum":
        ways["index_add_"] = lambda: x.new_zeros(bags, width).index_add_(0, index(), x)
    if job == "offsets" and x.is_floating_point():
        ways["segment_reduce"] = lambda: torch.segment_reduce(
            x, operation, offsets=offsets, unsafe=True
        )
    return ways


def _form(form: str, operation: str, rows: int, device: str) -> Ways:
    dim = {"dim-1": 1, "dim-2": 2}.get(form, 0)
    shape = [(rows, 64), (8, rows // 8, 64), (8, 64, rows // 8)][dim]
    x, bags = _input(shape, "float32", device), max(shape[dim] // 16, 1)
    index = torch.randint(bags, shape if form == "full-index" else [shape[dim]], device=device)
    full = (
        index if form == "full-index" else index.view(-1, *[1] * (x.ndim - dim - 1)).expand(shape)
    )
    scatter = partial(sheaf.scatter.scatter, x, index, dim, reduce=operation)
    if form != "out":
        return {
            "Sheaf": partial(scatter, dim_size=bags),
            "scatter": partial(_scattered, x, dim, full, bags, operation),
        }
    own, theirs = x.new_zeros(bags, 64), x.new_zeros(bags, 64)
    reduction = "sum" if operation == "sum" else "amax"
    return {
        "Sheaf": partial(scatter, out=own),
        "scatter": lambda: theirs.scatter_reduce_(0, full, x, reduction),
    }


def _agrees(results: dict[str, Tensor]) -> bool:
    own, theirs = (each.double() for each in results.values())
    # PyTorch's sums of 16-bit floats stop growing, so they cannot be compared.
    is_rough = results["scatter"].element_size() == 2
    return is_rough or bool((own - theirs).abs().max() <= 1e-4 * theirs.abs().max())


def rows(device: str, scale: float) -> Iterator[Row]:
    def sized(count: float) -> int:
        return int(count if count <= 1e4 else count * scale / (1 if device == "cuda" else 8))

    for operation in ("sum", "max"):
        for job, layouts in (("keys", KEYS), ("offsets", OFFSETS)):
            for layout, (count, bags, width) in layouts.items():
                sizes = sized(count), sized(bags), width
                for dtype in DTYPES:
                    ways = partial(_job, job, operation, sizes, dtype, device)
                    yield Row(f"types/{job}/{operation}/{layout}/{dtype}", ways, _agrees)
        for form in ("full-index", "dim-1", "dim-2", "out"):
            ways = partial(_form, form, operation, sized(2**19), device)
            yield Row(f"types/scatter/{operation}/{form}", ways, _agrees)


def sweep(device: str, scale: float) -> Iterator[Row]:
    """Seeded random jobs, each in a type that is drawn too."""
    draw = random.Random(1)
    for number in range(60):
        job, operation = draw.choice(["keys", "offsets"]), draw.choice(["sum", "max"])
        dtype, width = draw.choice(("float32", *DTYPES)), draw.choice([1, 1, 2, 3, 10, 33, 166])
        count = max(2, int(10 ** draw.uniform(4, 8 if device == "cuda" else 7) * scale) // width)
        sizes = count, max(1, int(count ** draw.uniform(0.1, 0.95))), width
        name = f"sweep-types/{job}/{operation}/{'x'.join(map(str, sizes))}/{dtype}#{number}"
        yield Row(name, partial(_job, job, operation, sizes, dtype, device), _agrees)
