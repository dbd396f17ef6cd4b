"""Makes Sheaf known to PyTorch and to JAX as soon as they are imported, before Sheaf or after.

An exported program names the operators, and `jax.jit` may be given a `Segments`, before any call
of Sheaf's.
"""

import contextlib
import sys
from types import ModuleType
from typing import Any

from sheaf._table import load


def _define(library: str) -> None:
    # A library that is too old is refused when one of its arrays is given.
    with contextlib.suppress(ImportError):
        load(library)


class _Watcher:
    """A finder that leaves a library to the others, and follows its import with the definitions."""

    def __init__(self, library: str) -> None:
        self._library = library

    def find_spec(self, name: str, *given: Any) -> Any:
        if name != self._library:
            return None
        others = [each for each in sys.meta_path if not isinstance(each, _Watcher)]
        specs = (each.find_spec(name, *given) for each in others if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_define(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and self in sys.meta_path:
                sys.meta_path.remove(self)
                _define(name)

        spec.loader.exec_module = execute_and_define
        return spec


def watch(library: str) -> None:
    if sys.modules.get(library) is not None:
        _define(library)
    else:
        sys.meta_path.insert(0, _Watcher(library))
