"""A row of a benchmark in which Sheaf's Python package and its peers are timed in one process."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from timer import milliseconds, wait_for

Ways = dict[str, Callable[[], Any]]


@dataclass
class Row:
    name: str
    ways: Callable[[], Ways]
    """Makes the data, and a call for "Sheaf" and for each peer. The first peer is the reference."""
    agrees: Callable[[dict[str, Any]], bool]
    """Whether the results of Sheaf and of that peer are the same."""


def times_of(row: Row, device: str, only: list[str] | None = None) -> dict[str, float]:
    """Each way's milliseconds."""
    ways = row.ways()
    if only is None and not row.agrees({name: ways[name]() for name in list(ways)[:2]}):
        raise SystemExit(f"{row.name}: the result is wrong")
    times: dict[str, float] = {}
    for name in only or ways:
        best = min((time for way, time in times.items() if way != "Sheaf"), default=math.inf)
        times[name] = milliseconds(ways[name], wait_for(device), device, best)
    return times
