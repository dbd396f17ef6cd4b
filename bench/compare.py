"""Runs Sheaf and its peers on the same rows, and prints how each stands against its targets."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from rows import Row, Spec
from table import print_table


def run_sheaf(binary: str, flags: list[str], folder: Path) -> tuple[str, dict[str, Any]]:
    """Returns what Sheaf says about the machine, and the median run of each benchmark."""
    command = [binary, *flags, f"--describe={folder}", "--benchmark_format=json"]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode != 0:
        raise SystemExit(finished.returncode)
    report = json.loads(finished.stdout)
    return report["context"]["sheaf"], {
        run["run_name"].split("/iterations:")[0]: run
        for run in report["benchmarks"]
        if run.get("aggregate_name") == "median"
    }


def measure(arguments: argparse.Namespace) -> list[Row]:
    """Times each row once, in Sheaf and then in its peers."""
    flags = [f"--device={arguments.device}", "--filter", arguments.filter or "."]
    flags += [f"--scale={arguments.scale}"] + ["--sweep"] * arguments.sweep
    flags += ["--narrow"] * arguments.narrow
    with tempfile.TemporaryDirectory() as folder:
        about, runs = run_sheaf(arguments.binary, flags, Path(folder))
        specs = [Spec.load(path) for path in sorted(Path(folder).glob("*.json"))]
    if not specs:
        raise SystemExit(f"no row matches {arguments.filter!r}")
    reads = [runs["read/before"], runs["read/after"]]
    bytes_per_ms = max(run["least_bytes"] / run["real_time"] for run in reads)
    print(f"{about}read bandwidth: {bytes_per_ms / 1e6:.0f} GB/s", flush=True)

    rows = [Row.from_run(spec, runs[spec.name], bytes_per_ms) for spec in specs]
    for row in rows:
        if cub := runs.get(f"cub/{row.spec.name}"):
            row.peers["CUB"] = cub["real_time"]
        if row.spec.is_16_bit and (wide := runs.get("segment/" + row.spec.name.split("/", 1)[1])):
            row.peers["Sheaf in Float32"] = wide["real_time"]
    if not arguments.no_peers:
        import peers  # PyTorch takes seconds to import, and need not be installed without peers.

        print(peers.versions(arguments.device))
        # Training goes first: once JAX is running, PyTorch can fail to capture a CUDA graph.
        for row in sorted(rows, key=lambda row: row.spec.family != "train"):
            if row.spec.is_workload and not row.spec.is_16_bit:
                row.peers.update(peers.time_all(row.spec, arguments.device))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sheaf-bench program")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--filter", default="", help="a regular expression for the rows to run")
    parser.add_argument("--sweep", action="store_true", help="random shapes, against PyTorch")
    parser.add_argument("--scale", type=float, default=1, help="times the usual sizes")
    parser.add_argument("--no-peers", action="store_true", help="leave out PyTorch, JAX and NumPy")
    parser.add_argument("--narrow", action="store_true", help="without AVX-512")
    parser.add_argument("--rounds", type=int, default=1, help="runs to keep the quickest times of")
    arguments = parser.parse_args()

    rows = measure(arguments)
    for _ in range(arguments.rounds - 1):
        for row, again in zip(rows, measure(arguments), strict=True):
            row.keep_quickest(again)
    print_table(rows, arguments.device)


if __name__ == "__main__":
    main()
