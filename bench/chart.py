"""Draws each family's speed-up as SVG, from the reports for a GPU and for a CPU."""

import math
import re
import sys
from pathlib import Path

FAMILIES = [
    "offsets",
    "keys",
    "edges",
    "around",
    "dense",
    "segment",
    "mode",
    "quantile",
    "split",
]
COLOURS = {"GPU": "#0072b2", "CPU": "#d55e00"}
TOP, ROW, BAR = 44, 44, 16


def x_of(ratio: float) -> float:
    return round(160 + 72 * math.log2(ratio), 1)


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x:g}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def main() -> None:
    bottom = TOP + ROW * len(FAMILIES)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{bottom + 28}"')
    print(' font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="#fff"/>')
    print(text(16, 22, "Speed-up over the best peer, in geometric mean"))
    for tick in (1, 2, 4, 8, 16, 32, 64):
        print(f'<path d="M{x_of(tick)} {TOP - 6}V{bottom}" stroke="#ddd"/>')
        print(text(x_of(tick), bottom + 16, f"{tick}x", "middle"))
    for row, family in enumerate(FAMILIES):
        print(text(16, TOP + ROW * row + BAR + 4, family))
    for side, (device, colour) in enumerate(COLOURS.items()):
        print(text(560 + 48 * side, 22, device, colour=colour))
        report = Path(sys.argv[1 + side]).read_text()
        means = dict(re.findall(r"^- (\w+): ([\d.]+)x the best peer", report, re.MULTILINE))
        for row, family in enumerate(FAMILIES):
            ratio, y = float(means[family]), TOP + ROW * row + BAR * side
            print(f'<path d="M{x_of(1)} {y}H{x_of(ratio)}v{BAR - 2}H{x_of(1)}z" fill="{colour}"/>')
            print(text(x_of(max(ratio, 1)) + 5, y + BAR - 4, f"{ratio:.3g}"))
    print("</svg>")


if __name__ == "__main__":
    main()
