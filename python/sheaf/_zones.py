"""Dates with a time zone, which NumPy lacks. Results go back into their own library's type."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

# It puts NumPy's dates in UTC, of any shape, into a zone.
Zone = Callable[[Any], Any]


def in_pandas(zone: Any, utc: Any) -> Any:
    dates = sys.modules["pandas"].DatetimeIndex(np.ravel(utc), tz="UTC").tz_convert(zone).array
    return dates.reshape(utc.shape) if utc.ndim else dates[0]


def in_polars(zone: str, utc: Any) -> Any:
    dates = sys.modules["polars"].Series(np.ravel(utc)).dt.replace_time_zone("UTC")
    dates = dates.dt.convert_time_zone(zone)
    return dates.reshape(utc.shape) if utc.ndim else dates[0]


def in_arrow(kind: Any, utc: Any) -> Any:
    pyarrow = sys.modules["pyarrow"]
    dates = pyarrow.array(np.ravel(utc)).cast(kind)
    for length in reversed(utc.shape[1:]):
        dates = pyarrow.FixedSizeListArray.from_arrays(dates, length)
    return dates if utc.ndim else dates[0]
