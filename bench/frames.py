"""The family frames: grouping raw ids and one statistic, beside Polars, DuckDB and pandas.

Each library is given the two columns outside the clock, and need not sort its groups.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import sheaf
from contest import Row

GROUPS = (10, 1_000, 100_000, 1_000_000)
QS = [i / 20 for i in range(1, 20)]

# Sheaf's call, the expressions of Polars and of SQL, and pandas's call on the grouped column.
STATISTICS: dict[str, tuple[Callable[..., Any], Callable[..., Any], str, Callable[..., Any]]] = {
    "sum": (sheaf.sum, lambda x: x.sum(), "sum(x)", lambda x: x.sum()),
    "mean": (sheaf.mean, lambda x: x.mean(), "avg(x)", lambda x: x.mean()),
    "max": (sheaf.max, lambda x: x.max(), "max(x)", lambda x: x.max()),
    "std": (partial(sheaf.std, ddof=1), lambda x: x.std(), "stddev_samp(x)", lambda x: x.std()),
    "median": (sheaf.median, lambda x: x.median(), "median(x)", lambda x: x.median()),
    "quantiles": (
        lambda x, bags: sheaf.quantile(x, QS, bags).T,
        lambda x: [x.quantile(q, "linear").alias(str(q)) for q in QS],
        f"quantile_cont(x, {QS})",
        lambda x: x.quantile(QS),
    ),
    "mode": (lambda x, bags: sheaf.mode(x, bags).values, lambda x: x.mode().min(), "mode(x)", id),
    "rank": (
        sheaf.rank,
        lambda x: x.rank().over("id"),
        "rank() over (partition by id order by x)",
        lambda x: x.rank(),
    ),
    "distinct": (
        sheaf.count_distinct,
        lambda x: x.n_unique(),
        "count(distinct x)",
        lambda x: x.nunique(),
    ),
}


@cache
def _ids(rows: int, groups: int) -> Any:
    """They are spread over all of int64, as hashes are."""
    random = np.random.default_rng(groups)
    return random.integers(-(2**63), 2**63, groups)[random.integers(groups, size=rows)]


@cache
def _values(rows: int, dtype: str) -> Any:
    random = np.random.default_rng(0)
    return random.normal(size=rows) if dtype == "float64" else random.integers(1000, size=rows)


def _ways(statistic: str, rows: int, groups: int, dtype: str) -> dict[str, Callable[[], Any]]:
    import duckdb
    import pandas
    import polars

    own, expression, sql, method = STATISTICS[statistic]
    columns = {"id": _ids(rows, groups), "x": _values(rows, dtype)}
    frame, table = polars.DataFrame(columns), pandas.DataFrame(columns, copy=False)
    database = duckdb.connect()
    database.register("given", table)
    database.execute("create table t as from given")
    query, x = frame.lazy(), expression(polars.col("x"))
    if statistic == "rank":
        query, sql = query.select(x), f"select {sql} from t"
    else:
        query, sql = query.group_by("id").agg(x), f"select id, {sql} from t group by id"
    ways: dict[str, Callable[[], Any]] = {
        "Sheaf": lambda: own(columns["x"], sheaf.group_by(columns["id"]).bags),
        "Polars": partial(query.collect, engine="in-memory"),
        "Polars streaming": partial(query.collect, engine="streaming"),
        "DuckDB": lambda: database.sql(sql).to_arrow_table(),
    }
    if method is not id:  # pandas has no grouped mode.
        ways["pandas"] = lambda: method(table.groupby("id", sort=False)["x"])
    return ways


def _agrees(results: dict[str, Any]) -> bool:
    theirs = results["Polars"]
    wanted = (theirs.sort("id").drop("id") if "id" in theirs.columns else theirs).to_numpy()
    return bool(np.allclose(results["Sheaf"].ravel(), wanted.ravel(), 1e-9, 1e-9, True))


def rows(_: str, scale: float) -> Iterator[Row]:
    count = int(5e6 * scale)
    for statistic in STATISTICS:
        for groups in GROUPS:
            for dtype in ("float64", "int64"):
                ways = partial(_ways, statistic, count, groups, dtype)
                yield Row(f"frames/{statistic}/{groups}/{dtype}", ways, _agrees)
