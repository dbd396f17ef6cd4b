"""Cross-validates generated slides, and draws the report and a heat map in the folder argv[2].

argv[1] is the program sheaf-mil. Chromium takes the pictures.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image

PATIENTS, FEATURES = 60, 32
COLUMNS, ROWS = 48, 34
SHOWN = "s3"  # A slide with a tumour.

PANELS = f"""<!doctype html><meta charset="utf-8">
<style>
  body {{ font: 15px sans-serif; margin: 12px; display: flex; gap: 28px; }}
  figure {{ margin: 0; text-align: center; }}
  figure > img {{ display: block; margin: 8px auto; }}
  .map {{ width: {8 * COLUMNS}px; image-rendering: pixelated; }}
</style>
<figure>The planted tumour, which training never sees<img class="map" src="truth.png"></figure>
<figure>The heat map<img class="map" src="maps/{SHOWN}.png"><img src="maps/colour_bar.svg"></figure>
"""


def blob(random: np.random.Generator, x: float, y: float, radius: float) -> NDArray[Any]:
    """The cells of the grid within a wavy circle."""
    down, across = np.mgrid[:ROWS, :COLUMNS]
    angle = np.arctan2(down - y, across - x)
    waves = sum(0.09 * np.sin(k * angle + random.uniform(0, 7)) for k in (2, 3, 5))
    return np.asarray(np.hypot((across - x) / 1.4, down - y) < radius * (1 + waves))


def write_cohort(folder: Path) -> None:
    """Each patient has two slides. A tumour shifts its patches, in some patients only faintly."""
    random = np.random.default_rng(1)
    (folder / "features").mkdir()
    table = [["case_id", "slide_id", "label"]]
    for slide in range(2 * PATIENTS):
        name, patient = f"s{slide}", slide // 2
        tissue = blob(random, COLUMNS / 2, ROWS / 2, 13.5)
        tumour = blob(random, random.uniform(16, 32), random.uniform(12, 22), 4.5)
        tumour &= tissue & bool(patient % 2)
        x = random.normal(size=(tissue.sum(), FEATURES))
        x[tumour[tissue], :8] += 2.5 if patient % 8 < 6 else 0.4
        down, across = np.nonzero(tissue)
        with h5py.File(folder / f"features/{name}.h5", "w") as file:
            file["features"], file["coords"] = x.astype("f2"), 256 * np.stack([across, down], 1)
        table.append([f"p{patient}", name, "tumour" if patient % 2 else "normal"])
        if name == SHOWN:
            shades = (255 - 35 * tissue - 150 * tumour).astype("u1")
            shades = shades[down.min() : down.max() + 1, across.min() : across.max() + 1]
            Image.fromarray(shades).save(folder / "truth.png")
    with (folder / "slides.csv").open("w", newline="") as out:
        csv.writer(out).writerows(table)


def photograph(page: Path, width: int, height: int, picture: Path) -> None:
    """Saves the top of the page, with a palette to keep the file small."""
    shot = page.with_suffix(".png")
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking"]
    flags += [f"--user-data-dir={page.parent / 'browser'}", f"--screenshot={shot}"]
    flags += [f"--window-size={width},{height + 200}"]
    subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)
    top = Image.open(shot).convert("RGB").crop((0, 0, width, height))
    top.quantize(256, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


def main(program: Path, pictures: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_cohort(folder)
        flags = "--bags features --folds 5 --hidden 64,32 --report report.html --heatmaps maps"
        subprocess.run([str(program), "cv", "slides.csv", *flags.split()], cwd=folder, check=True)
        (folder / "panels.html").write_text(PANELS)
        photograph(folder / "report.html", 1000, 1638, pictures / "report.png")
        photograph(folder / "panels.html", 830, 385, pictures / "heat-map.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
