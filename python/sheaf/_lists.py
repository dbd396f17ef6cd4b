"""Arrow's columns of lists."""

from typing import Any

import numpy as np

from sheaf._columns import arrow_of


def _numbers_in(array: Any) -> Any:
    import pyarrow

    if pyarrow.types.is_fixed_size_list(array.type):
        flat = _numbers_in(array.flatten())
        if not isinstance(flat, np.ndarray):
            return array
        return flat.reshape(len(array), array.type.list_size, *flat.shape[1:])
    is_plain = pyarrow.types.is_primitive(array.type) and not array.null_count
    return array.to_numpy(zero_copy_only=False) if is_plain else array


def values_and_lengths(column: Any) -> tuple[Any, Any]:
    """The elements that are not null, end to end, and how many each list has."""
    lists = arrow_of(column)
    if not hasattr(lists, "value_lengths") and not hasattr(lists.type, "list_size"):
        raise ValueError(f"Segments.from_arrow: needs a column of lists, not of {lists.type}")
    import pyarrow.compute

    values = lists.flatten()
    lengths = pyarrow.compute.list_value_length(lists).fill_null(0).to_numpy()
    if values.null_count:
        kept = np.append(0, np.cumsum(values.is_valid().to_numpy(zero_copy_only=False)))
        values, lengths = values.drop_null(), np.diff(kept[np.append(0, np.cumsum(lengths))])
    return _numbers_in(values), lengths
