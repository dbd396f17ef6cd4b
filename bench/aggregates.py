"""Times the aggregates that sheaf-mil makes of a linked table, beside the same in pandas.

Both have the generated rows in memory, and pandas has its names as categories. The results must
agree. `stays` has measurements as a name and a value, and `accounts` has wider transactions.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def rows_of(kind: str, samples: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    usual = 400 if kind == "stays" else 80
    key = np.repeat(np.arange(samples), random.integers(usual // 4, usual * 7 // 4, samples))
    rows = pd.DataFrame({"sample_id": key, "minute": random.integers(1, 15, len(key))})
    rows["minute"] = rows.groupby("sample_id")["minute"].cumsum()

    def words(count: int) -> tuple[Any, pd.Categorical]:
        shares = 1 / np.arange(2, count + 2)
        codes = random.choice(count, len(key), p=shares / shares.sum())
        return codes, pd.Categorical.from_codes(codes, [f"w{code}" for code in range(count)])

    if kind == "stays":
        codes, rows["name"] = words(37)
        rows["value"] = (10 * codes + random.standard_normal(len(key))).round(2)
        return rows
    rows["operation"], rows["channel"] = words(6)[1], words(12)[1]
    for name in "amount", "balance", "fee":
        rows[name] = random.lognormal(5, 1, len(key)).round(2)
    return rows


def in_pandas(rows: pd.DataFrame, blocks: list[dict[str, Any]]) -> np.ndarray:
    """Blocks with the same window and categories share one grouping."""
    by_sample = rows.groupby("sample_id")
    from_end = by_sample.cumcount(ascending=False)
    windows, groupings, parts = {0: rows}, {(0, None): by_sample}, []
    for block in blocks:
        if "bands" in block:
            count, centre, spread = block["bands"]
            bands = ((rows[block["by"]] - centre) * (2 / spread) + count / 2).clip(0, count - 1)
            codes = pd.Categorical.from_codes(bands.astype(np.int8), range(count))
            sizes = rows.groupby(["sample_id", codes], observed=False).size()
            parts.append(sizes.to_numpy().reshape(-1, count))
            continue
        latest, by = block["latest"], block.get("by")
        if latest not in windows:
            windows[latest] = rows[from_end < latest]
        if (latest, by) not in groupings:
            keys = ["sample_id", by] if by else "sample_id"
            groupings[latest, by] = windows[latest].groupby(keys, observed=False)
        groups = groupings[latest, by]
        shape = (by_sample.ngroups, len(rows[by].cat.categories) if by else 1, -1)
        columns = []
        for name in block.get("of_rows", ()):
            sizes = groups.size().to_numpy().reshape(shape)
            columns.append(sizes / sizes.sum(1, keepdims=True) if name == "share" else sizes)
        for name in block.get("statistics", ()):
            options = {"ddof": 0} if name == "std" else {}
            columns.append(groups[block["numbers"]].agg(name, **options).to_numpy().reshape(shape))
        wanted = rows[by].cat.categories.get_indexer(block["categories"]) if by else [0]
        parts.append(np.concatenate(columns, 2)[:, wanted].reshape(shape[0], -1))
    return np.concatenate(parts, 1, dtype=np.float32)


def compare(program: Path, kind: str, samples: int, folder: Path) -> str:
    rows = rows_of(kind, samples)
    rows.to_csv(folder / "rows.csv", index=False)
    labels = {"sample_id": range(samples), "label": np.arange(samples) % 2}
    pd.DataFrame(labels).to_csv(folder / "samples.csv", index=False)
    command = [str(program), "samples.csv", "rows.csv:sample_id", "found.npy"]
    ours = json.loads(
        subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    )
    wanted = in_pandas(rows, ours["blocks"])
    np.testing.assert_allclose(np.load(folder / "found.npy"), wanted, rtol=1e-5, atol=1e-5)
    peer = statistics.median(
        timeit.repeat(lambda: in_pandas(rows, ours["blocks"]), number=1, repeat=3)
    )
    ratio = peer / ours["seconds"]
    return (
        f"| {kind}/{samples} | {len(rows):,} | {wanted.shape[1]} | {1e3 * ours['seconds']:.1f} "
        f"| {1e3 * peer:.0f} | {ratio:.1f} | {'met' if ratio >= 10 else 'missed'} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="sheaf-bench-aggregates")
    parser.add_argument("--samples", type=int, nargs="+", default=[400, 4000])
    arguments = parser.parse_args()
    print("| Row | Rows | Aggregates | ms | pandas, ms | Ratio | Target of 10 |")
    print("|---|--:|--:|--:|--:|--:|---|")
    for kind in "stays", "accounts":
        for samples in arguments.samples:
            with tempfile.TemporaryDirectory() as folder:
                print(
                    compare(arguments.program.absolute(), kind, samples, Path(folder)), flush=True
                )


if __name__ == "__main__":
    main()
