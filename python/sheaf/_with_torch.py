"""Defines Sheaf's operator as soon as PyTorch is imported, whether that is before Sheaf or after.

An exported program names the operator, and may be loaded before any call of Sheaf's.
"""

import contextlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from sheaf._types import load_torch


def _define() -> None:
    # A PyTorch that is too old is refused when one of its tensors is given.
    with contextlib.suppress(ImportError):
        load_torch()


class _Watcher:
    """A finder that leaves PyTorch to the others, and follows its import with the definition."""

    _is_searching = False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "torch" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_define(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and self in sys.meta_path:
                sys.meta_path.remove(self)
                _define()

        spec.loader.exec_module = execute_and_define
        found: ModuleSpec = spec
        return found


def define_operator() -> None:
    if sys.modules.get("torch") is not None:
        _define()
    else:
        sys.meta_path.insert(0, _Watcher())
