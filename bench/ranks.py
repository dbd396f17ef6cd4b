"""Times Sheaf on several single-threaded ranks of this machine: its collectives beside
torch.distributed's, and sheaf-mil's whole commands beside one process's."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import distributed

from cohort import write_slides
from timer import batches, wait_for

LAUNCH = Path(__file__).parents[1] / "test/distributed/launch.sh"
BAGS = 1000


def added(x: Any, operation: Any = distributed.ReduceOp.SUM) -> Any:
    distributed.all_reduce(x, operation)
    return x


def joined(x: Any) -> Any:
    whole = x.new_empty(distributed.get_world_size() * len(x), *x.shape[1:])
    distributed.all_gather_into_tensor(whole, x)
    return whole


def average(grads: list[Any]) -> None:
    flat = added(torch.cat(grads).div_(distributed.get_world_size()))
    torch._foreach_copy_(grads, flat.split(len(grads[0])))


def deviation(x: Any) -> Any:
    count = distributed.get_world_size() * len(x)
    return (added((x - added(x.sum(0)) / count).square_().sum(0)) / count).sqrt()


def bag_medians(x: Any, keys: Any) -> Any:
    x, keys = joined(x), joined(keys)
    return [bag.median(0) for bag in x[keys.argsort()].split(keys.bincount().tolist())]


def torch_rows(device: str, rows: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    for name, count in ("tiny", 20), ("1.1MB", 285_000), ("100MB", 25_000_000):
        grads = [torch.ones(count // 20, device=device) for _ in range(20)]
        yield f"gradients/{name}", partial(average, grads)
    x, keys = torch.randn(rows, 16, device=device), torch.randint(BAGS, (rows,), device=device)
    yield "columns/mean", lambda: added(x.sum(0)) / (distributed.get_world_size() * rows)
    yield "columns/max", lambda: added(x.amax(0), distributed.ReduceOp.MAX)
    yield "columns/std", lambda: deviation(x)
    yield "columns/median", lambda: joined(x).median(0)
    yield "bags/sum", lambda: added(x.new_zeros(BAGS, 16).index_add_(0, keys, x))
    yield "bags/median", lambda: bag_medians(x, keys)


def run_peer(device: str, rows: int, meeting: str) -> None:
    rank, size = (int(os.environ[f"OMPI_COMM_WORLD_{what}"]) for what in ("RANK", "SIZE"))
    if device == "cuda":
        torch.cuda.set_device(rank % torch.cuda.device_count())
    backend = "nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, f"file://{meeting}", rank=rank, world_size=size)

    timed = partial(batches, wait=wait_for(device), before=distributed.barrier)
    for name, work in torch_rows(device, rows):
        _, once = timed(work, 2)
        calls = int(added(torch.tensor([1 + 0.05 / once], device=device)) / size)
        time = median(timed(work, 7, calls))
        if rank == 0:
            print(name, time)
    distributed.destroy_process_group()


def output_of(*command: Any, btl: str = "vader,self") -> str:
    settings = {"OMP_NUM_THREADS": "1", "OMPI_MCA_btl": btl, "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        list(map(str, command)), env=os.environ | settings, capture_output=True, text=True
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def time_collectives(options: argparse.Namespace, folder: Path) -> None:
    launch = [LAUNCH, options.ranks]
    ours = [*launch, options.bin / "sheaf-bench-ranks", options.device, options.rows]
    peer = [*launch, sys.executable, *sys.argv, "--peer", folder / "meeting"]
    outputs = [output_of(*ours), output_of(*ours, btl="tcp,self"), output_of(*peer)]
    print("| ms | Shared memory | TCP | PyTorch |\n|---|--:|--:|--:|")
    for lines in zip(*(output.splitlines() for output in outputs), strict=True):
        times = (f"{1000 * float(line.split()[1]):.4g}" for line in lines)
        print("|", " | ".join([lines[0].split()[0], *times]), "|")


def time_commands(options: argparse.Namespace, folder: Path) -> None:
    random = np.random.default_rng(0)
    bags = np.repeat(np.arange(200), 10)
    table = np.column_stack([bags, bags % 2, random.integers(-99, 99, (len(bags), 166))])
    np.savetxt(folder / "table.csv", table, "%d", ",")
    if options.only != "cv":
        write_slides(folder, 16 * options.ranks)
    columns = ["--bag-column", 1, "--label-column", 2]
    model = ["--model", folder / "models/model", "--device", options.device]
    (folder / "models").mkdir()
    sizes = ["--batch-bags", 4 * options.ranks, "--batch-rows", 10**9]
    train = ["train", folder / "labels.csv", "--bags", folder, "--epochs", 3, *sizes, *model]
    train += ["--no-calibration"]
    mil = options.bin / "sheaf-mil"
    commands = {
        "cv": ["cv", folder / "table.csv", *columns, "--repeats", 2 * options.ranks],
        "train": train,
        "train without dropout": [*train, "--dropout", 0, "--input-dropout", 0],
        "predict": ["predict", folder, *model],
    }
    print(f"\n| s | One process | {options.ranks} ranks | Times as fast |\n|---|--:|--:|--:|")
    for name, flags in commands.items():
        if options.only == "cv" and name != "cv":
            continue
        alone, together = (
            min(batches(partial(output_of, *launch, mil, *flags), options.rounds))
            for launch in ([], [LAUNCH, options.ranks])
        )
        print(f"| {name} | {alone:.2f} | {together:.2f} | {alone / together:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin", type=Path, help="the folder of sheaf-mil and sheaf-bench-ranks")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of 16 numbers, on each rank")
    parser.add_argument("--rounds", type=int, default=2, help="of each command")
    parser.add_argument("--only", choices=["collectives", "commands", "cv"])
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        run_peer(options.device, options.rows, options.peer)
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "collectives"):
            time_collectives(options, Path(folder))
        if options.only != "collectives":
            time_commands(options, Path(folder))


if __name__ == "__main__":
    main()
