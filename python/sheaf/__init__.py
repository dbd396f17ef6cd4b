"""Reductions over axes or ragged bags, for the arrays of NumPy, PyTorch and JAX.

A result is of the same library and on the same device as the input, and is the same to the bit
each time. NaN propagates. Each function's own help describes its arguments.

`sheaf.scatter` has torch_scatter's functions, `sheaf.pyg` aggregations for PyTorch Geometric, and
`sheaf.mil` the models of sheaf-mil.

Example:
    >>> bags = sheaf.Segments.from_keys([0, 1, 0, 0], 2)
    >>> sheaf.median([9.0, 5, 1, 2], bags)
    array([2., 5.])
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from sheaf import _core, _edges, _functions, _groups, _layers, _watch
from sheaf._edges import *  # noqa: F403
from sheaf._functions import *  # noqa: F403
from sheaf._groups import *  # noqa: F403
from sheaf._layers import *  # noqa: F403
from sheaf._segments import Segments

if TYPE_CHECKING:
    from sheaf import mil as mil
    from sheaf import pyg as pyg
    from sheaf import scatter as scatter
else:

    def __getattr__(name: str) -> Any:
        if name in ("mil", "pyg", "scatter"):
            return importlib.import_module(f"sheaf.{name}")
        raise AttributeError(f"module 'sheaf' has no attribute {name!r}")


_watch.watch("torch")
_watch.watch("jax")

__version__ = _core.version
__all__ = ["Segments", "about", "empty_cache", "get_num_threads"]
__all__ += ["set_num_threads", "synchronize"]
__all__ += _edges.__all__
__all__ += _functions.__all__
__all__ += _groups.__all__
__all__ += _layers.__all__


def about() -> str:
    """The version, the vector instructions in use, and the GPUs.

    Example:
        >>> sheaf.__version__ in sheaf.about()
        True
    """
    return _core.about()


def set_num_threads(count: int) -> None:
    """Sets how many threads one operation may use. It also follows `torch.set_num_threads`.

    Args:
        count: At least 1. Results do not depend on it.

    Example:
        >>> sheaf.set_num_threads(sheaf.get_num_threads())
    """
    _core.set_thread_count(count)


def get_num_threads() -> int:
    """How many threads one operation may use.

    Example:
        >>> sheaf.get_num_threads() >= 1
        True
    """
    return _core.thread_count()


def empty_cache() -> None:
    """Gives back to the system the memory that Sheaf keeps for reuse, and waits for its GPUs.

    It first forgets the bags that converted layers share. PyTorch's memory on a GPU is not given
    back; see `torch.cuda.empty_cache`.

    Example:
        >>> sheaf.empty_cache()
    """
    if shared := sys.modules.get("sheaf._shared"):
        shared.REMEMBERED.clear()
    _core.empty_cache()


def synchronize(gpu: int = 0) -> None:
    """Waits for Sheaf's work on a GPU, and raises an error that names any bad key or offset.

    Args:
        gpu: Its number.

    Example:
        >>> if "cuda:0" in sheaf.about():
        ...     sheaf.synchronize(0)
    """
    _core.synchronize(gpu)
