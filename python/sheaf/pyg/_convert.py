"""Swaps PyTorch Geometric's modules for Sheaf's subclasses, and says which of them are fused."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch
from torch_geometric.nn import Aggregation, MessagePassing

from sheaf.pyg._calls import functions_used, replace_held

Model = TypeVar("Model", bound=torch.nn.Module)
Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class _Replacement:
    ours: type
    unless: Callable[[Any], str] | None
    prepare: Callable[[Any], None] | None


_REPLACEMENTS: dict[type, _Replacement] = {}


def replaces(
    theirs: type,
    *,
    unless: Callable[[Any], str] | None = None,
    prepare: Callable[[Any], None] | None = None,
) -> Callable[[Class], Class]:
    """Has `convert` give the decorated subclass to modules whose class is exactly `theirs`.

    Pickles name the subclass as an attribute of `sheaf.pyg`, so that package must export it. If it
    leaves some settings to PyTorch Geometric, its method `_obstacle()` tells `report` why.

    Args:
        theirs: PyTorch Geometric's class.
        unless: Gives the reason why a module must keep its class, or "".
        prepare: Runs on a module that has just got its new class.
    """

    def register(ours: Class) -> Class:
        ours.__module__ = "sheaf.pyg"
        _REPLACEMENTS[theirs] = _Replacement(ours, unless, prepare)
        return ours

    return register


def convert(model: Model) -> Model:
    """Makes the layers and aggregations in `model` Sheaf's, in place, and returns it.

    Its parameters and its state dict stay as they are. So do modules that Sheaf lacks, and
    subclasses of your own; `report` lists them. PyTorch Geometric's global pools, `scatter` and
    `softmax` are replaced where a module holds them as attributes. A global pool that a `forward`
    calls by name cannot be, and gets a warning.
    """
    for module in model.modules():
        replace_held(module)
        used = functions_used(module).items()
        if pools := [name for name, is_ours in used if not is_ours and name.endswith("_pool")]:
            warnings.warn(
                f"{type(module).__name__} calls PyTorch Geometric's {', '.join(pools)}, which "
                "convert cannot replace; import it from sheaf.pyg instead",
                stacklevel=2,
            )
        found = _REPLACEMENTS.get(type(module))
        if found and not (found.unless and found.unless(module)):
            module.__class__ = found.ours
            if found.prepare:
                found.prepare(module)
    return model


class Entry(NamedTuple):
    """A module's name in its model, its class, whether Sheaf runs it, and if not, why."""

    name: str
    kind: str
    fused: bool
    reason: str


class Report(list[Entry]):
    """A list of entries that prints as a table."""

    def __repr__(self) -> str:
        names = [entry.name or "(the model)" for entry in self]
        widths = max(map(len, names), default=0), max((len(e.kind) for e in self), default=0)
        return "\n".join(
            f"{name:{widths[0]}}  {entry.kind:{widths[1]}}  "
            + ("fused" if entry.fused else f"not fused: {entry.reason}")
            for name, entry in zip(names, self, strict=True)
        )


def _obstacle_of(module: torch.nn.Module) -> str:
    if found := _REPLACEMENTS.get(type(module)):
        return (found.unless and found.unless(module)) or "it has not been converted"
    if isinstance(module, tuple(each.ours for each in _REPLACEMENTS.values())):
        return module._obstacle() if hasattr(module, "_obstacle") else ""
    if isinstance(module, tuple(_REPLACEMENTS)):
        return "it is a subclass, which may compute something else"
    return "Sheaf has no such module"


def _works_on_graphs(module: torch.nn.Module) -> bool:
    packages = ("torch_geometric.nn.norm.", "torch_geometric.nn.pool.")
    is_known = isinstance(module, (MessagePassing, Aggregation, *_REPLACEMENTS))
    return is_known or type(module).__module__.startswith(packages)


def _entries(model: torch.nn.Module) -> Iterator[Entry]:
    absorbed: set[torch.nn.Module] = set()
    for name, module in model.named_modules():
        if module not in absorbed and _works_on_graphs(module):
            reason = _obstacle_of(module)
            yield Entry(name, type(module).__name__, not reason, reason)
            if not reason and isinstance(module, MessagePassing) and module.aggr_module is not None:
                absorbed.update(module.aggr_module.modules())
        for function, is_ours in functions_used(module).items():
            reason = "" if is_ours else f"it is PyTorch Geometric's; use sheaf.pyg.{function}"
            yield Entry(name, function, is_ours, reason)


def report(model: torch.nn.Module) -> Report:
    """Lists the graph layers, norms, aggregations and pools in `model`, and if Sheaf runs each."""
    return Report(_entries(model))
