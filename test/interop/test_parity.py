"""Trains one gated-attention network in PyTorch and in Sheaf, and compares 100 steps' losses."""

import os
import subprocess
from functools import partial

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from programs import BIN

DEVICE = "cuda" if os.environ.get("SHEAF_PRESET") == "cuda" else "cpu"
STEPS = 100
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "momentum": partial(torch.optim.SGD, momentum=0.9),
    "nesterov": partial(torch.optim.SGD, momentum=0.9, nesterov=True),
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "groups": torch.optim.AdamW,  # Also with a frozen weight, smoothing and an ignored label.
}


@pytest.fixture(autouse=True)
def in_float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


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


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_the_losses_follow_pytorchs(name):
    torch.manual_seed(1)
    batches = make_batches()
    save_file(batches, "batches")
    layers = [nn.Linear(12, 32), nn.ReLU(), nn.LayerNorm(32), nn.Linear(32, 16), nn.GELU()]
    model = nn.ModuleDict(
        {"encode": nn.Sequential(*layers), "pool": Attention(), "classify": nn.Linear(32, 3)}
    )
    save_file(model.state_dict(), "weights")
    command = [BIN / "sheaf-interop", "train", "weights", "batches", name, DEVICE]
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
    optimizer = OPTIMIZERS[name](groups, lr=0.03, weight_decay=0.01)
    theirs = list(losses_of(model, optimizer, batches, **options))
    assert ours == pytest.approx(theirs, rel=1e-4)
