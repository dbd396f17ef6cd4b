"""The speed and memory targets. Each pair is for the GPU and then for the CPU."""

from rows import GRAPH, Row, Spec

MEAN_RATIOS = {"dense": (0.0, 5.0), "segment": (3.0, 3.5)}
MEAN_RATIOS |= {"offsets": (2.5, 4.0), "keys": (3.0, 4.0), "around": (1.5, 2.0)}
SLOWEST_DATA = 4.0  # How much slower awkward data may make a row.
_SCRATCH = {"dense": 0.1, "segment": 0.1, "mode": 3.0, "quantile": 3.0, "split": 3.0}
_SCRATCH["edges"] = 5.0  # A temporary with a row for each edge would be ten times the input.
_TRAINING = {"molecule": (10.0, 6.0), "batch": (7.0, 1.4), "slide": (1.1, 1.1)}
_OVERHEAD_MS = (4e-3, 3e-4)


def _floor_share(spec: Spec) -> tuple[float, float]:
    if spec.family == "dense":
        if spec.operation == "logsumexp":
            return 0.85, 0.35
        return 0.85, 0.5 if spec.layout == "short-rows" else 0.7
    if spec.family != "segment":
        return 0, 0
    if spec.layout == "scalars":
        return 0.45 if spec.gradient else 0.5, 0.35
    return (0.6, 0.5) if spec.gradient else (0.75, 0.7)


def _ratio(spec: Spec, peer: str) -> tuple[float, float]:
    if spec.family == "attention" and spec.operation == "bfloat16":
        return 0.5 if peer == "varlen_attn" else 0, 1
    if spec.family == "attention":
        return 3 if spec.layout == "short" else 1, 1
    if spec.job == "network":
        ratio = {"layer": 1, "group": 1, "lenet": 1 / 1.5, "skip-nan": 1 / 1.2}[spec.family]
        return ratio, ratio
    if spec.job == "everyday":
        return 0.9, 0.9
    if spec.job == "around":
        return 1 / 1.1, 1 / 1.1
    if spec.job:
        is_small = spec.shape[1] == 1 or spec.shape[0] < 1e5
        return 1 / 2.5 if spec.job == "keys" and spec.operation == "sum" and is_small else 1, 1
    if spec.is_16_bit:
        return 1.6, 0
    if spec.family == "mode":
        return 5, 4
    if spec.family == "quantile":
        return 5, 5 if spec.operation == "weighted-median" else 3
    if spec.family == "split" and peer != "CUB":
        return 2, 8
    if spec.family == "train":
        return (1.3, 0) if spec.operation == "mixed" else _TRAINING[spec.layout]
    return (1 / 1.2, 1 / 1.2) if spec.family == "sweep" else (1 / 1.05, 1 / 1.05)


def missed(row: Row, device: str) -> list[str]:
    """The targets that a workload misses."""
    spec, side = row.spec, int(device == "cpu")
    misses = []
    if row.floor / row.time < (share := _floor_share(spec)[side]):
        misses.append(f"{share:.0%} of floor")
    ratios = {
        ratio
        for peer, time in row.judged.items()
        if time / row.time < (ratio := _ratio(spec, peer)[side])
    }
    misses += [f"{ratio:.2g}x" for ratio in sorted(ratios)]
    if spec.job == "offsets" and device == "cuda" and row.kept and row.time > 1.3 * row.kept + 0.01:
        misses.append("1.3x its kernel")
    if row.scratch > _SCRATCH.get(spec.family, float("inf")):
        misses.append("scratch")
    if spec.layout != "slide" and row.time > row.peers.get(GRAPH, row.time):
        misses.append("the graph")
    if spec.family == "train" and row.allocations > 0:
        misses.append("allocations")
    if spec.family == "overhead" and row.time > _OVERHEAD_MS[side]:
        misses.append(f"{_OVERHEAD_MS[side] * 1e3:g} us")
    return misses
