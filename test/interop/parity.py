"""Trains one gated-attention network in PyTorch and in Sheaf, and compares 100 steps' losses.

Usage: parity.py SHEAF_INTEROP [cpu|cuda]
"""

import subprocess
import sys
import tempfile
from functools import partial

import torch
from safetensors.torch import save_file
from torch import nn

STEPS = 100
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "momentum": partial(torch.optim.SGD, momentum=0.9),
    "nesterov": partial(torch.optim.SGD, momentum=0.9, nesterov=True),
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "groups": torch.optim.AdamW,  # Also with a frozen weight, smoothing and an ignored label.
}


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.content, self.gate = nn.Linear(16, 8), nn.Linear(16, 8)
        self.score = nn.Linear(8, 2, bias=False)

    def forward(self, bag):
        weights = self.score(self.content(bag).tanh() * self.gate(bag).sigmoid()).softmax(0)
        return (weights.T @ bag).flatten()


def make_batches():
    batches = {}
    for step in range(STEPS):
        lengths, labels = torch.randint(1, 20, (8,)), torch.randint(3, (8,))
        x = torch.randn(int(lengths.sum()), 12) + 0.3 * labels.repeat_interleave(lengths)[:, None]
        batches |= {f"x{step}": x, f"lengths{step}": lengths, f"labels{step}": labels}
    return batches


def losses_of(model, optimizer, batches, **options):
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for step in range(STEPS):
        bags = model.encode(batches[f"x{step}"]).split(batches[f"lengths{step}"].tolist())
        logits = model.classify(torch.stack([model.pool(bag) for bag in bags]))
        weights = torch.tensor([1, 2, 0.5])
        loss = nn.functional.cross_entropy(logits, batches[f"labels{step}"], weights, **options)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        schedule.step()
        yield loss.item()


torch.manual_seed(1)
torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
with tempfile.TemporaryDirectory() as folder:
    batches = make_batches()
    save_file(batches, f"{folder}/batches")
    for name, make in OPTIMIZERS.items():
        layers = [nn.Linear(12, 32), nn.ReLU(), nn.LayerNorm(32), nn.Linear(32, 16), nn.GELU()]
        model = nn.ModuleDict(
            {"encode": nn.Sequential(*layers), "pool": Attention(), "classify": nn.Linear(32, 3)}
        )
        save_file(model.state_dict(), f"{folder}/weights")
        command = [sys.argv[1], "train", f"{folder}/weights", f"{folder}/batches", name, device]
        ours = [float(line) for line in subprocess.check_output(command).split()]
        groups, options = model.parameters(), {}
        if name == "groups":
            model.encode[0].weight.requires_grad_(False)
            groups = [
                {"params": model.classify.parameters()},
                {"params": model.encode.parameters(), "lr": 0.003},
                {"params": model.pool.parameters(), "weight_decay": 0.5},
            ]
            options = {"label_smoothing": 0.1, "ignore_index": 2}
        optimizer = make(groups, lr=0.03, weight_decay=0.01)
        theirs = list(losses_of(model, optimizer, batches, **options))
        gap = max(abs(a / b - 1) for a, b in zip(ours, theirs, strict=True))
        print(f"{name}: loss {theirs[0]:.3f} to {theirs[-1]:.3f}, largest relative gap {gap:.1e}")
        assert gap < 1e-4
