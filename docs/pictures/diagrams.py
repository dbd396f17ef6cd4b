"""Draws the manual's diagrams as SVG files in the folder argv[1]."""

import statistics
import sys
from collections.abc import Callable
from pathlib import Path

INK, FAINT, GREY = "#1f2328", "#59636e", "#f0f2f4"
BLUE, ORANGE, GREEN = "#cfe6f7", "#fde0c2", "#cdeedd"


class Drawing:
    def __init__(self, width: int, height: int) -> None:
        self.parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13"'
            ' text-anchor="middle">',
            '<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7"'
            f' orient="auto"><path d="M0 0L8 4L0 8z" fill="{FAINT}"/></marker>',
            '<rect width="100%" height="100%" fill="#fff"/>',
        ]

    def text(self, x: float, y: float, words: str, colour: str = INK) -> None:
        """The lines of `words` are centred on the point."""
        lines = words.split("\n")
        for i, line in enumerate(lines):
            base = y + 4.5 + 16 * (i - (len(lines) - 1) / 2)
            self.parts.append(f'<text x="{x:g}" y="{base:g}" fill="{colour}">{line}</text>')

    def box(self, x: float, y: float, width: float, height: float, words: str, fill: str) -> None:
        self.parts.append(
            f'<rect x="{x - width / 2:g}" y="{y - height / 2:g}" width="{width:g}"'
            f' height="{height:g}" rx="3" fill="{fill}" stroke="{FAINT}" stroke-width="0.7"/>'
        )
        self.text(x, y, words)

    def arrow(self, *points: tuple[float, float]) -> None:
        path = "L".join(f"{x:g} {y:g}" for x, y in points)
        self.parts.append(
            f'<path d="M{path}" fill="none" stroke="{FAINT}" marker-end="url(#tip)"/>'
        )

    def save(self, path: Path) -> None:
        path.write_text("\n".join([*self.parts, "</svg>\n"]))


def bags() -> Drawing:
    """Nine rows in three bags, and three reductions of them."""
    rows = [[[1, 8], [5, 2], [2, 6], [4, 0]], [[7, 3], [9, 5]], [[3, 1], [0, 4], [6, 7]]]
    reductions: dict[str, Callable[[list[int]], float]] = {
        "ReduceSum": sum,
        "ReduceMax": max,
        "ReduceMedian": statistics.median,
    }
    cell, step, top = 40, 22, 46
    drawing = Drawing(720, 256)
    drawing.text(190, 22, "x: 9 instances, 2 features")
    for i, name in enumerate(reductions):
        drawing.text(390 + 125 * i, 72, f"{name}\n(x, bags)")
    drawing.text(515, 204, "Each result has one row for each bag.", FAINT)
    first = 0
    for number, (bag, colour) in enumerate(zip(rows, (BLUE, ORANGE, GREEN), strict=True)):
        for i, row in enumerate(bag):
            for j, value in enumerate(row):
                drawing.box(
                    170 + cell * j, top + step * (first + i + 0.5), cell, step, str(value), colour
                )
        middle, level = top + step * (first + len(bag) / 2), top + step * (3.5 + number)
        drawing.text(76, middle, f"bag {number}: {len(bag)} rows", FAINT)
        drawing.arrow((236, middle), (342, level))
        for i, reduce in enumerate(reductions.values()):
            for j in range(2):
                result = reduce([row[j] for row in bag])
                drawing.box(370 + 125 * i + cell * j, level, cell, step, f"{result:g}", colour)
        first += len(bag)
    return drawing


def network() -> Drawing:
    """The default model of sheaf-mil."""
    drawing = Drawing(820, 390)
    for y, words in (45, "Each\ninstance"), (150, "Pooling over\nthe bag"), (285, "The bag"):
        drawing.text(48, y, words, FAINT)
    encoder = {
        165: "The input\nfeatures",
        320: "Scale, linear\nto 256, ReLU",
        475: "Normalise\neach row",
        685: "Dropout, linear\nto 64, ReLU",
    }
    for x, words in encoder.items():
        drawing.box(x, 45, 124, 50, words, BLUE)
    for start, end in zip(encoder, list(encoder)[1:], strict=False):
        drawing.arrow((start + 62, 45), (end - 62, 45))
    heads = [(320, 320, "Maximum"), (475, 475, "Maximum"), (685, 622, "Maximum")]
    for source, x, pooling in [*heads, (685, 748, "Gated attention")]:
        drawing.arrow((source, 70), (source, 100), (x, 100), (x, 132))
        drawing.box(x, 150, 116, 36, pooling, ORANGE)
        drawing.arrow((x, 168), (x, 202))
        drawing.box(x, 220, 116, 36, "Linear head", GREEN)
        drawing.arrow((x, 238), (x, 267))
    for number, x in enumerate(list(encoder)[1:]):
        drawing.text(x + 48, 85, f"embedding {number}", FAINT)
    drawing.box(534, 285, 544, 36, "Weighted mean of the heads' logits", GREEN)
    drawing.arrow((534, 303), (534, 332))
    drawing.arrow((165, 70), (165, 125))
    drawing.box(165, 150, 124, 50, "Aggregates of\nthe features", ORANGE)
    drawing.arrow((165, 175), (165, 267))
    drawing.box(165, 285, 124, 36, "Ridge model", GREEN)
    drawing.arrow((165, 303), (165, 350), (369, 350))
    drawing.box(534, 350, 330, 36, "Calibrated, weighted mean: the prediction", GREY)
    return drawing


if __name__ == "__main__":
    bags().save(Path(sys.argv[1]) / "bags.svg")
    network().save(Path(sys.argv[1]) / "network.svg")
