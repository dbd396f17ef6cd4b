"""Times two builds of sheaf-bench in turn, and prints how much longer the second takes."""

import argparse
import shlex
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from compare import run_sheaf

SHOWN_ROWS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs=2, help="each a sheaf-bench program, maybe with flags")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--filter", default=".", help="a regular expression for the rows to run")
    parser.add_argument("--rounds", type=int, default=3, help="runs to keep the quickest times of")
    arguments = parser.parse_args()

    times: tuple[dict[str, float], dict[str, float]] = {}, {}
    for _ in range(arguments.rounds):
        for build, quickest in zip(arguments.builds, times, strict=True):
            binary, *flags = shlex.split(build)
            flags += [f"--device={arguments.device}", "--filter", arguments.filter]
            with tempfile.TemporaryDirectory() as folder:
                _, runs = run_sheaf(binary, flags, Path(folder))
            for name, run in runs.items():
                quickest[name] = min(run["real_time"], quickest.get(name, run["real_time"]))

    before, after = times
    ratios = {name: after[name] / before[name] for name in before if name in after}
    families = defaultdict(list)
    for name, ratio in ratios.items():
        families[name.split("/")[0]].append(ratio)
    for family, of_family in families.items():
        print(f"{family}: {geometric_mean(of_family):.3f} in geometric mean")
    for name in sorted(ratios, key=lambda name: -ratios[name])[:SHOWN_ROWS]:
        print(f"  {name}: {ratios[name]:.2f}, from {before[name]:.3g} to {after[name]:.3g} ms")


if __name__ == "__main__":
    main()
