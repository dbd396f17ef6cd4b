"""Times `sheaf-mil train` on a folder of generated slides, beside PyTorch loops of the same layers.

Each of Sheaf's runs is timed whole, from the start of the process to the saved model; an epoch is
the difference between a longer run and one of one epoch. PyTorch's epochs are timed after a first
one, and neither scale nor centre the features. All the files are in the system's cache.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import Linear, functional

from timer import batches

WIDTH, WIDE, NARROW, GATE = 1024, 256, 64, 32


def write_slides(folder: Path, slides: int) -> list[Path]:
    random = np.random.default_rng(0)
    pool = random.standard_normal((20_000, WIDTH), np.float32).astype(np.float16)
    paths = [folder / f"s{slide}.npy" for slide in range(slides)]
    for path in paths:
        np.save(path, pool[random.choice(len(pool), random.integers(5000, 10_000), replace=False)])
    labels = "".join(f"{path.stem},{slide % 2}\n" for slide, path in enumerate(paths))
    (folder / "labels.csv").write_text(labels)
    return paths


def torch_epoch(slide_of: Callable[[int], Any], slides: int, device: str, rounds: int) -> float:
    shapes = [(WIDTH, WIDE), (WIDE, NARROW), (NARROW, GATE), (NARROW, GATE), (GATE, 1)]
    shapes += [(WIDE, 2), (WIDE, 2), (NARROW, 2), (NARROW, 2)]
    layers = torch.nn.ModuleList(Linear(*shape) for shape in shapes).to(device)
    first, second, value, gate, score, *heads = layers
    optimizer = torch.optim.AdamW(layers.parameters(), 2e-3, fused=True)
    labels = torch.tensor([[0] * 4, [1] * 4], device=device)

    def epoch() -> float:
        for slide in torch.randperm(slides).tolist():
            wide = first(slide_of(slide).float()).relu()
            unit = wide * (WIDE**0.5 / (wide.norm(dim=1, keepdim=True) + 0.1))
            narrow = second(functional.dropout(unit, 0.25)).relu()
            shares = score(value(narrow).tanh() * gate(narrow).sigmoid()).softmax(0)
            pooled = wide.amax(0), unit.amax(0), narrow.amax(0), (shares * narrow).sum(0)
            logits = torch.stack([head(row) for head, row in zip(heads, pooled, strict=True)])
            loss = functional.cross_entropy(logits, labels[slide % 2])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return float(loss.detach())

    epoch()
    return min(batches(epoch, rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mil", help="the program sheaf-mil")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=2, help="runs to keep the quickest time of")
    arguments = parser.parse_args()
    device, rounds = arguments.device, arguments.rounds
    slides = 120 if device == "cuda" else 15

    with tempfile.TemporaryDirectory() as folder:
        paths = write_slides(Path(folder), slides)

        def read(slide: int) -> Any:
            return torch.from_numpy(np.load(paths[slide])).to(device)

        def train(epochs: int, *flags: str) -> float:
            command = [arguments.mil, "train", f"{folder}/labels.csv", "--bags", folder, *flags]
            command += ["--no-calibration"]  # Its inner folds would count as epochs.
            command += ["--model", f"{folder}/model", "--device", device, "--epochs", str(epochs)]
            run = partial(subprocess.run, command, check=True, capture_output=True)
            return min(batches(run, rounds))

        plain = torch_epoch(read, slides, device, rounds)
        print(f"PyTorch, reading each file: {plain:.3f} s an epoch")
        runs = [("kept", 20 if device == "cuda" else 4, "the plain loop", plain, ["--seed", "0"])]
        if device == "cuda":
            resident = torch_epoch([*map(read, range(slides))].__getitem__, slides, device, rounds)
            print(f"PyTorch, with the slides on the GPU: {resident:.3f} s an epoch")
            runs = [
                (name, 20, "the resident loop", resident, ["--precision", precision])
                for name, precision in [("kept", "fp32"), ("kept, BFloat16", "bf16")]
            ]
        runs.append(("streamed", 4, "the plain loop", plain, ["--memory", "0"]))
        for name, more, peer, peers_time, flags in runs:
            start = train(1, *flags)
            epoch = (train(1 + more, *flags) - start) / more
            print(
                f"Sheaf, {name}: {epoch:.3f} s an epoch, {peers_time / epoch:.2f} times as fast as "
                f"{peer}; one epoch with all else {start:.2f} s, or {start / plain:.2f} plain ones"
            )


if __name__ == "__main__":
    main()
