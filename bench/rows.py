"""A row of the benchmark: what is run, and what was measured."""

import array
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Peers that are shown under the table, and that are never the best.
GRAPH = "a PyTorch CUDA graph"
DETERMINISTIC = "PyTorch's deterministic mode"
ONLY_SHOWN = (GRAPH, DETERMINISTIC)

COMPILED = "torch.compile"


@dataclass
class Spec:
    """The Spec of workload.h."""

    name: str
    family: str
    operation: str
    layout: str
    shape: list[int]
    dim: int
    by_keys: bool
    gradient: bool
    offset: int
    values: str
    limit: int
    layers: list[int]
    job: str
    count: int
    lengths: "array.array[int]"

    @staticmethod
    def load(path: Path) -> "Spec":
        lengths = array.array("q", path.with_suffix(".lengths").read_bytes())
        return Spec(**json.loads(path.read_text()), lengths=lengths)

    @property
    def is_16_bit(self) -> bool:
        return self.family in ("float16", "bfloat16")

    @property
    def is_workload(self) -> bool:
        """False for the rows that repeat a workload on awkward data."""
        return self.values in ("normal", "labels", "fractions")


@dataclass
class Row:
    """Times are in milliseconds."""

    spec: Spec
    time: float
    floor: float
    scratch: float  # As a share of the input.
    allocations: int
    kept: float | None = None  # A whole job's time without its grouping.
    peers: dict[str, float] = field(default_factory=dict)

    @staticmethod
    def from_run(spec: Spec, run: dict[str, Any], bytes_per_ms: float) -> "Row":
        scratch = max(run["scratch_bytes"], 0) / run["input_bytes"] if run["input_bytes"] else 0
        floor = run["least_bytes"] / bytes_per_ms
        return Row(spec, run["real_time"], floor, scratch, int(run["allocations"]))

    def keep_quickest(self, again: "Row") -> None:
        """Neighbours on a shared machine can only slow Sheaf, its peers and the floor."""
        self.time = min(self.time, again.time)
        self.floor = min(self.floor, again.floor)
        if self.kept and again.kept:
            self.kept = min(self.kept, again.kept)
        for peer, time in again.peers.items():
            self.peers[peer] = min(time, self.peers.get(peer, time))

    @property
    def judged(self) -> dict[str, float]:
        return {name: time for name, time in self.peers.items() if name not in ONLY_SHOWN}

    @property
    def best_peer(self) -> str | None:
        return min(self.judged, key=lambda name: self.peers[name], default=None)

    @property
    def ratio(self) -> float | None:
        return self.peers[self.best_peer] / self.time if self.best_peer else None
