"""Writes the files beside this one with PyTorch. Each good one holds [[0, 1, 2], [3, 4, 5]]."""

import os
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch


class Command:
    def __reduce__(self):
        return os.mkdir, ("the-pickle-ran",)


x = torch.arange(6.0).reshape(2, 3)
wide = torch.full((4, 7), -1.0)
wide[1::2, 1::2] = x
files = {
    "plain": x,
    "half": x.half(),
    "transposed": x.bfloat16().T.contiguous().T,
    "strided": wide.double()[1::2, 1::2],
    "parameter": torch.nn.Parameter(x[None]),
    "named": OrderedDict(
        slide="a", size=[1.5, None], feats=x, coords=torch.tensor([[0, 8], [256, 8]]), run=Command()
    ),
    "negated": torch.complex(x, -x).conj().imag,
    "numpy": x.numpy(),
    "numpy-named": {
        "features": np.asfortranarray(x.half().numpy()),
        "coords": np.array([[0, 200], [65535, -1]]),
        "encoder": "UNI_v2",
    },
    "numpy-empty": np.empty((0, 3), "f4"),
    "bad-masked": np.ma.masked_less(x.numpy(), 1),
    "bad-big-endian": x.numpy().astype(">f4"),
    "model": torch.nn.Linear(1, 1).state_dict(),
    "bad-command": Command(),
    "bad-list": [x],
    "bad-expanded": x[:1].clone().expand(10**6, 3),
    "bad-sparse": {"features": x.to_sparse()},
}
os.chdir(Path(__file__).parent)
for name, value in files.items():
    torch.save(value, f"{name}.pt")
torch.save({"features": x}, "protocol5.pt", pickle_protocol=5)
for protocol in 4, 5:
    array = np.asfortranarray(x.double().numpy())
    torch.save(array, f"numpy-protocol{protocol}.pt", pickle_protocol=protocol)
torch.save(x, "bad-old.pt", _use_new_zipfile_serialization=False)
