"""The benchmark's report, in Markdown."""

from collections.abc import Iterator
from statistics import geometric_mean

import targets
from rows import ONLY_SHOWN, Row


def _slowest_data(row: Row, rows: list[Row]) -> float | None:
    """How much slower the most awkward data makes this row."""
    same = (row.spec.operation, row.spec.layout)
    times = [
        other.time
        for other in rows
        if not other.spec.is_workload and (other.spec.operation, other.spec.layout) == same
    ]
    return max(times) / row.time if times else None


def _cells(row: Row, rows: list[Row], device: str) -> list[str]:
    misses = targets.missed(row, device)
    slowest = _slowest_data(row, rows)
    if slowest and slowest > targets.SLOWEST_DATA:
        misses.append("data")
    peer = row.best_peer
    return [
        row.spec.name,
        f"{row.time:.3g}",
        f"{row.kept:.3g}" if row.kept else "",
        f"{row.peers[peer]:.3g} {peer}" if peer else "",
        f"{row.ratio:.2f}" if row.ratio else "",
        f"{row.floor / row.time:.0%}" if row.floor else "",
        f"{row.scratch:.0%}" if row.floor else "",
        f"{slowest:.1f}" if slowest else "",
        "misses " + ", ".join(misses) if misses else "met",
    ]


def report(setting: list[str], rows: list[Row], device: str) -> Iterator[str]:
    yield from (f"- {line}" for line in setting)
    workloads = [row for row in rows if row.spec.is_workload]
    yield ""
    yield "| Row | ms | Kept, ms | Best peer, ms | Ratio | Floor | Scratch | Worst data | Targets |"
    yield "|---|--:|--:|---|--:|--:|--:|--:|---|"
    for row in workloads:
        yield "| " + " | ".join(_cells(row, rows, device)) + " |"
    yield ""
    for family in dict.fromkeys(row.spec.family for row in workloads):
        ratios = [row.ratio for row in workloads if row.spec.family == family and row.ratio]
        if ratios:
            mean = geometric_mean(ratios)
            wanted = targets.MEAN_RATIOS.get(family, (0, 0))[device == "cpu"]
            verdict = f" (misses {wanted:g}x)" if mean < wanted else ""
            yield f"- {family}: {mean:.2f}x the best peer in geometric mean{verdict}"
    for row in workloads:
        for peer, time in row.peers.items():
            if peer in ONLY_SHOWN:
                yield f"- {row.spec.name}: {time:.3g} ms in {peer}"
