"""Times the families frames and types: Sheaf's Python package beside its peers, in one process."""

import argparse
import re
from statistics import geometric_mean

import dtypes
import frames
import sheaf
from compare import processor
from contest import times_of

LEAST_RATIO = 0.9
MEAN_RATIOS = {"frames": 2.0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--filter", default="", help="a regular expression for the rows' names")
    parser.add_argument("--scale", type=float, default=1, help="a factor for the number of rows")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--sweep", action="store_true", help="random shapes and types instead")
    given = parser.parse_args()
    families = [frames.rows] * (given.device == "cpu") + [dtypes.rows]
    families = [dtypes.sweep] if given.sweep else families
    rows = [row for family in families for row in family(given.device, given.scale)]
    rows = [row for row in rows if re.search(given.filter, row.name)]
    if not rows:
        raise SystemExit(f"no row matches {given.filter!r}")

    print(*[f"- {line}" for line in sheaf.about().splitlines()], f"- CPU: {processor()}", sep="\n")
    print("\n| Row | ms | Best peer, ms | Peer | Ratio | Target |\n|---|--:|--:|---|--:|---|")
    ratios: dict[str, list[float]] = {}
    for row in rows:
        times = times_of(row, given.device, ["Sheaf"] if given.no_peers else None)
        own = times.pop("Sheaf")
        cells = " | | |"
        if times:
            peer = min(times, key=times.__getitem__)
            ratio = times[peer] / own
            ratios.setdefault(row.name.partition("/")[0], []).append(ratio)
            verdict = "met" if ratio >= LEAST_RATIO else f"misses {LEAST_RATIO:g}x"
            cells = f"{times[peer]:.3g} | {peer} | {ratio:.2f} | {verdict}"
        print(f"| {row.name} | {own:.3g} | {cells} |", flush=True)
    print()
    for family, all_ratios in ratios.items():
        mean, least = geometric_mean(all_ratios), MEAN_RATIOS.get(family, 0)
        verdict = f" (misses {least:g}x)" if mean < least else ""
        print(
            f"- {family}: {mean:.2f}x the best peer in geometric mean{verdict}, "
            f"and {min(all_ratios):.2f}x at worst"
        )


if __name__ == "__main__":
    main()
