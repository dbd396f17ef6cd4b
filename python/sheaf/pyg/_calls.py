"""Finds where a model uses PyTorch Geometric's functions, for which Sheaf has its own.

One that a module holds as an attribute can be replaced. One that its code names cannot be, without
changing every other user of that code.
"""

import dis
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch
from torch_geometric import nn, utils

from sheaf.pyg import _pools

_OURS: dict[Any, Any] = {
    nn.global_add_pool: _pools.global_add_pool,
    nn.global_max_pool: _pools.global_max_pool,
    nn.global_mean_pool: _pools.global_mean_pool,
    utils.scatter: _pools.scatter,
    utils.softmax: _pools.softmax,
}
_LIBRARIES = {"numpy", "sheaf", "torch", "torch_geometric", *sys.stdlib_module_names}


def _held(module: torch.nn.Module) -> Iterator[tuple[Any, Any, FunctionType]]:
    """The functions among its attributes and their lists, each with its container and key."""
    for name, value in vars(module).items():
        if isinstance(value, FunctionType):
            yield vars(module), name, value
        elif type(value) in (list, dict):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(item, FunctionType):
                    yield value, key, item


def replace_held(module: torch.nn.Module) -> None:
    for container, key, function in list(_held(module)):
        container[key] = _OURS.get(function, function)


def _named_in(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    """What the code refers to by a global or imported name, or as a part of such a module."""
    value = imported = None
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _named_in(step.argval, scope)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            value = scope.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            value = imported = sys.modules.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"):
            holder = imported if step.opname == "IMPORT_FROM" else value
            value = vars(holder).get(step.argval) if isinstance(holder, ModuleType) else None
        elif step.opname != "EXTENDED_ARG":
            value = None
        yield value


def _scope_of(function: FunctionType) -> dict[str, Any]:
    scope = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            scope[name] = cell.cell_contents
    return scope


def functions_used(module: torch.nn.Module) -> dict[str, bool]:
    """The names of those that its `forward` can reach, and whether each is always Sheaf's."""
    waiting: list[Any] = [function for _, _, function in _held(module)]
    seen: set[FunctionType] = set()
    found: dict[str, bool] = {}
    methods = ["forward", "message", "aggregate", "update", "edge_update"]
    while waiting or methods:
        if not waiting:
            name = methods.pop()
            waiting = [vars(base).get(name) for base in type(module).__mro__]
        function = waiting.pop()
        function = (
            getattr(function, "__func__", None) if type(function) is staticmethod else function
        )
        if not isinstance(function, FunctionType) or function in seen:
            continue
        seen.add(function)
        if function in _OURS or function in _OURS.values():
            found[function.__name__] = found.get(function.__name__, True) and function not in _OURS
        elif (function.__module__ or "").partition(".")[0] not in _LIBRARIES:
            own = inspect.unwrap(function)
            if isinstance(own, FunctionType):
                waiting += _named_in(own.__code__, _scope_of(own))
                methods += own.__code__.co_names
    return dict(sorted(found.items()))
