"""Times every way that the peers have to do a row: warmed up, in batches, as Sheaf is timed."""

from importlib.metadata import version

import inductor_cache
import torch_everyday
import torch_jobs
import torch_networks
import torch_peers
from cases import CASES
from rows import COMPILED, Spec
from timer import Call, Wait, milliseconds, wait_for


def versions(device: str) -> str:
    names = ["torch", "numpy"] + ["jax"] * (device == "cuda")
    return ", ".join(f"{name} {version(name)}" for name in names)


def _has_jax(spec: Spec, device: str) -> bool:
    if spec.operation == "softmax" and max(spec.lengths, default=0) > 1e6:
        return False  # It has taken minutes.
    if device != "cuda" or spec.family not in ("dense", "segment", "offsets", "keys"):
        return False
    case = CASES[spec.operation]
    return case.jax_in_bags if spec.lengths else bool(case.jax_along)


def prepare(specs: list[Spec], device: str) -> None:
    """Compiles the rows side by side, before any of them is timed."""
    inductor_cache.fill(specs, device)
    if for_jax := [spec for spec in specs if _has_jax(spec, device)]:
        import jax_peers

        jax_peers.compile_all(for_jax)


def time_all(spec: Spec, device: str) -> dict[str, float]:
    times: dict[str, float] = {}

    def add(ways: dict[str, Call], wait: Wait) -> None:
        for name, call in ways.items():
            if name == COMPILED:
                wait(call())
            times[name] = milliseconds(call, wait, device, min(times.values(), default=1e9))

    modules = {"": torch_peers, "network": torch_networks, "everyday": torch_everyday}
    module = modules.get(spec.job, torch_jobs)
    ways = module.ways(spec, device)
    add(ways, wait_for(device))
    del ways
    if _has_jax(spec, device):
        import jax_peers  # JAX is a peer on the GPU only.

        add({"JAX": jax_peers.way(spec, device)}, jax_peers.wait)
    return times
