"""Runs Sheaf and its peers on the same rows, and prints how each stands against its targets."""

import argparse
import json
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from rows import Row, Spec
from table import report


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


def processor() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def measure(arguments: argparse.Namespace) -> tuple[list[str], list[Row]]:
    """Times each row once, in Sheaf and then in its peers. The lines say what they ran on."""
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
    setting = [*about.splitlines(), f"CPU: {processor()}"]
    setting.append(f"read bandwidth: {bytes_per_ms / 1e6:.0f} GB/s")

    rows = [Row.from_run(spec, runs[spec.name], bytes_per_ms) for spec in specs]
    for row in rows:
        if cub := runs.get(f"cub/{row.spec.name}"):
            row.peers["CUB"] = cub["real_time"]
        if kept := runs.get(f"kept/{row.spec.name}"):
            row.kept = kept["real_time"]
        if plain := runs.get(f"plain/{row.spec.name}"):
            row.peers["Sheaf without NaN"] = plain["real_time"]
        if row.spec.is_16_bit and (wide := runs.get("segment/" + row.spec.name.split("/", 1)[1])):
            row.peers["Sheaf in Float32"] = wide["real_time"]
    if not arguments.no_peers:
        import peers  # PyTorch takes seconds to import, and need not be installed without peers.

        setting.append(peers.versions(arguments.device))
        compared = [row for row in rows if row.spec.is_workload and not row.spec.is_16_bit]
        # Training goes first: once JAX is running, PyTorch can fail to capture a CUDA graph.
        for is_training in (True, False):
            turn = [row for row in compared if (row.spec.family == "train") == is_training]
            peers.prepare([row.spec for row in turn], arguments.device)
            for row in turn:
                row.peers.update(peers.time_all(row.spec, arguments.device))
                times = ", ".join(f"{name} {time:.3g}" for name, time in row.peers.items())
                print(f"{row.spec.name}: Sheaf {row.time:.3g}, {times}", file=sys.stderr)
    return setting, rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sheaf-bench program")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--filter", default="", help="a regular expression for the rows to run")
    parser.add_argument("--sweep", action="store_true", help="random shapes, against PyTorch")
    parser.add_argument("--scale", type=float, default=1, help="times the usual sizes")
    parser.add_argument("--no-peers", action="store_true", help="leave out PyTorch, JAX and NumPy")
    parser.add_argument(
        "--narrow", action="store_true", help="without AVX-512, which Sheaf has no kernels for"
    )
    parser.add_argument("--rounds", type=int, default=1, help="runs to keep the quickest times of")
    parser.add_argument("--save", type=Path, help="a file for the report, as in bench/results")
    arguments = parser.parse_args()

    setting, rows = measure(arguments)
    for _ in range(arguments.rounds - 1):
        for row, again in zip(rows, measure(arguments)[1], strict=True):
            row.keep_quickest(again)
    setting.append(f"rounds: {arguments.rounds}; scale: {arguments.scale:g}")
    text = "".join(f"{line}\n" for line in report(setting, rows, arguments.device))
    print(text, end="")
    if arguments.save:
        arguments.save.write_text(text)


if __name__ == "__main__":
    main()
