"""A row of the benchmark of whole layers, and the ways in which it is run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

EAGER = "eager"
COMPILED = "compiled"
CSR = "csr"
SHEAF = "sheaf"
SHEAF_COMPILED = "sheaf-compiled"

PEERS = (EAGER, COMPILED, CSR)
OURS = (SHEAF, SHEAF_COMPILED)


@dataclass
class Setup:
    """One way to run a row. The calls take the batches in turn, as `forward(*batch)`."""

    forward: Callable[..., Tensor]
    batches: Sequence[Sequence[Tensor]]
    leaves: Sequence[Tensor]
    """What gets a gradient."""
    fullgraph: bool = True


@dataclass
class Case:
    family: str
    name: str
    is_large: bool
    make: Callable[[str, str], Setup | None]
    """Takes the device and the way, which it need not compile. All ways get the same random
    numbers, and must give the same result. It imports Sheaf only for Sheaf's ways."""
    new: bool = False
    """Whether each call gets new copies of the integer tensors, so that no grouping is kept."""

    @property
    def label(self) -> str:
        return f"{self.family}/{self.name}"
