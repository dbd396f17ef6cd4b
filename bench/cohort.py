"""Times `sheaf-mil train` and `cv` on generated slides, beside a PyTorch loop of the same layers.

That loop has its slides resident, eight to a batch, and on a GPU in BFloat16. It neither scales nor
centres them, and its epochs are timed after a warm-up. Each of Sheaf's runs is timed whole, from
the start of the process to its end. An epoch is the difference between a longer run and a shorter
one. The start is a run that reads, checks, scales and uploads all the slides, and then trains on
one row of each. All the files are in the system's cache.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import Linear, functional

from timer import batches

WIDTH, WIDE, NARROW, GATE, BATCH = 1024, 256, 64, 32, 8

# A process that only reads and uploads the files, and gives its time without Python's imports.
PLAIN_READ = """
import sys, time, numpy, torch
start = time.perf_counter()
slides = [torch.from_numpy(numpy.load(path)).to(sys.argv[1]) for path in sys.argv[2:]]
float(slides[-1][0, 0])
print(time.perf_counter() - start)
"""


def write_slides(folder: Path, slides: int) -> list[Path]:
    random = np.random.default_rng(0)
    pool = random.standard_normal((20_000, WIDTH), np.float32).astype(np.float16)
    paths = [folder / f"s{slide}.npy" for slide in range(slides)]
    for path in paths:
        np.save(path, pool[random.choice(len(pool), random.integers(5000, 10_000), replace=False)])
    labels = "".join(f"{path.stem},{slide % 2}\n" for slide, path in enumerate(paths))
    (folder / "labels.csv").write_text(labels)
    return paths


def torch_epoch(arrays: Iterable[Any], device: str, rounds: int) -> float:
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    slides = [torch.from_numpy(array).to(device).to(dtype) for array in arrays]
    shapes = [(WIDTH, WIDE), (WIDE, NARROW), (NARROW, GATE), (NARROW, GATE), (GATE, 1)]
    shapes += [(WIDE, 2), (WIDE, 2), (NARROW, 2), (NARROW, 2)]
    layers = torch.nn.ModuleList(Linear(*shape) for shape in shapes).to(device)
    first, second, value, gate, score, *heads = layers
    optimizer = torch.optim.AdamW(layers.parameters(), 2e-3, fused=True)
    labels = (torch.arange(len(slides), device=device) % 2).unbind()
    zeros = slides[0].new_zeros(2048, WIDTH)

    def logits_of(batch: list[Any]) -> Any:
        lengths = [len(slide) for slide in batch]
        # cuBLAS is slow to choose a kernel for a new shape, so zeros round the rows up.
        spare = zeros[: -sum(lengths) % len(zeros) if device == "cuda" else 0]
        wide = first(torch.cat([*batch, spare])).relu()
        lengths.append(len(spare))
        unit = wide * (WIDE**0.5 / (wide.norm(dim=1, keepdim=True) + 0.1)).to(dtype)
        narrow = second(functional.dropout(unit, 0.25)).relu()
        scores = score(value(narrow).tanh() * gate(narrow).sigmoid())
        pooled = [
            torch.stack([part.max(0).values for part in view.split(lengths)[:-1]])
            for view in (wide, unit, narrow)
        ]
        parts = zip(scores.split(lengths)[:-1], narrow.split(lengths)[:-1], strict=True)
        pooled.append(torch.cat([part.softmax(0).T @ rows for part, rows in parts]))
        return torch.cat([head(rows) for head, rows in zip(heads, pooled, strict=True)])

    def epoch() -> float:
        for chosen in (some.tolist() for some in torch.randperm(len(slides)).split(BATCH)):
            with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                logits = logits_of([slides[slide] for slide in chosen])
            wanted = torch.stack([labels[slide] for slide in chosen]).repeat(len(heads))
            loss = functional.cross_entropy(logits.float(), wanted)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return float(loss.detach())

    batches(epoch, 3 if device == "cuda" else 1)
    return min(batches(epoch, rounds))


class Program:
    """Times sheaf-mil on the slides of a folder, as the quickest of some rounds."""

    def __init__(self, path: str, folder: str, device: str, rounds: int) -> None:
        self.path, self.folder, self.device, self.rounds = path, folder, device, rounds

    def seconds(self, command: str, epochs: int, *flags: str) -> float:
        words = [self.path, command, f"{self.folder}/labels.csv", "--bags", self.folder, *flags]
        words += ["--device", self.device, "--epochs", str(epochs)]
        words += ["--no-calibration"]  # Its inner folds would count as epochs.
        # Two folds train on half of the slides each, so their epochs add up to one.
        words += ["--folds", "2"] if command == "cv" else ["--model", f"{self.folder}/model"]
        run = partial(subprocess.run, words, check=True, capture_output=True)
        return min(batches(run, self.rounds))

    def start(self) -> float:
        return self.seconds("train", 1, "--sample-rows", "1")

    def epoch(self, command: str, *flags: str) -> float:
        more = 50 if self.device == "cuda" and "--memory" not in flags else 3
        return (self.seconds(command, 1 + more, *flags) - self.seconds(command, 1, *flags)) / more


def plain_read(paths: list[Path], device: str, rounds: int) -> float:
    command = [sys.executable, "-c", PLAIN_READ, device, *map(str, paths)]
    return min(float(subprocess.check_output(command)) for _ in range(rounds))


def show(name: str, own: float, peer: float, target: float | None) -> None:
    verdict = "" if target is None else "met" if peer / own >= target else f"misses {target:.2f}x"
    print(f"| {name} | {1e3 * own:.0f} | {1e3 * peer:.0f} | {peer / own:.2f} | {verdict} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mil", help="the program sheaf-mil")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=2, help="runs to keep the quickest time of")
    parser.add_argument("--streamed", action="store_true", help="also time --memory 0")
    arguments = parser.parse_args()
    device, rounds = arguments.device, arguments.rounds
    others = [["--precision", "fp32"]] * (device == "cuda") + [
        ["--memory", "0"]
    ] * arguments.streamed

    with tempfile.TemporaryDirectory() as folder:
        paths = write_slides(Path(folder), 200 if device == "cuda" else 25)
        program = Program(arguments.mil, folder, device, rounds)
        print("| Row | ms | Peer, ms | Ratio | Target |\n|---|--:|--:|--:|---|")
        show("cohort/start", program.start(), plain_read(paths, device, rounds), 1 / 1.5)
        peer = torch_epoch(map(np.load, paths), device, rounds)
        for command in "train", "cv":
            show(f"cohort/{command}", program.epoch(command), peer, 3 if device == "cuda" else 1.2)
        for flags in others:
            show(" ".join(["cohort/train", *flags]), program.epoch("train", *flags), peer, None)


if __name__ == "__main__":
    main()
