"""The number of threads, which is the last that was set, for Sheaf or for PyTorch."""

from sheaf import _core

_is_chosen = False
_of_torch: int | None = None


def set_num_threads(count: int) -> None:
    """Sets how many threads one operation may use. It also follows `torch.set_num_threads`."""
    global _is_chosen
    _core.set_thread_count(count)
    _is_chosen = True


def get_num_threads() -> int:
    """How many threads one operation may use."""
    return _core.thread_count()


def follow_torch(count: int) -> None:
    global _of_torch
    if count != _of_torch:
        if _of_torch is not None or not _is_chosen:
            _core.set_thread_count(count)
        _of_torch = count
