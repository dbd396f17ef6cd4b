"""Trains the sample force field in PyTorch from the same start, and compares the losses."""

import subprocess

import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import mse_loss

from programs import BIN

STEPS = 400


@pytest.fixture(autouse=True)
def in_float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def test_the_losses_follow_pytorchs():
    printed = subprocess.check_output([BIN / "sheaf-forces", "start"], text=True)
    start = load_file("start")
    ours = [float(line.split()[-1]) for line in printed.splitlines() if line.startswith("step")]

    positions = start.pop("positions").requires_grad_()
    molecules = torch.repeat_interleave(start.pop("lengths"))
    membership = nn.functional.one_hot(molecules).double().T
    atoms, others = ((molecules[:, None] == molecules).fill_diagonal_(False)).nonzero().T
    field = nn.ModuleDict(
        {
            "of_pair": nn.Sequential(nn.Linear(16, 32), nn.SiLU()),
            "of_atom": nn.Sequential(nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 1)),
        }
    )
    field.load_state_dict(start)

    def energies_and_forces(of_pair, of_atom):
        terms = of_pair((positions[others] - positions[atoms]).norm(dim=1, keepdim=True))
        energies = membership @ of_atom(
            terms.new_zeros(len(positions), terms.shape[1]).index_add(0, atoms, terms)
        )
        return energies, -torch.autograd.grad(energies.sum(), positions, create_graph=True)[0]

    morse = energies_and_forces(lambda r: (1 - (1.5 * (1.1 - r)).exp()) ** 2 - 1, lambda e: e / 2)
    true_energies, true_forces = (x.detach() for x in morse)
    optimizer = torch.optim.Adam(field.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    centres = torch.arange(16) * 0.15
    theirs = []
    for _ in range(STEPS):
        energies, forces = energies_and_forces(
            lambda r: field.of_pair((-10 * (r - centres) ** 2).exp()), field.of_atom
        )
        loss = mse_loss(forces, true_forces) + 0.01 * mse_loss(energies, true_energies)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        theirs.append(loss.item())
    assert ours == pytest.approx(theirs[::20], rel=1e-4)
