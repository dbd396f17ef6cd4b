"""Compares the sample sentence encoder with PyTorch's, on the published weights."""

import subprocess

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer

from programs import BIN

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A sheaf is a bundle of stalks.",
    "",
    "Ünïcödé, 数学 and punctuation?!",
    "One positive instance makes the whole bag positive.",
    " ".join(f"Row {i} belongs to bag {i % 7}." for i in range(200)),
    "Tall",
]


def test_the_vectors_are_pytorchs():
    tokens = AutoTokenizer.from_pretrained(MODEL)(
        SENTENCES, padding=True, truncation=True, max_length=512, return_tensors="pt"
    )
    kept = tokens["attention_mask"].bool()
    with torch.no_grad():
        rows = AutoModel.from_pretrained(MODEL)(**tokens).last_hidden_state
    wanted = torch.nn.functional.normalize((rows * kept[..., None]).sum(1)).numpy()

    lines = [ids[real].tolist() for ids, real in zip(tokens["input_ids"], kept, strict=True)]
    printed = subprocess.check_output(
        [BIN / "sheaf-sentence-encoder", hf_hub_download(MODEL, "model.safetensors")],
        input="".join(" ".join(map(str, line)) + "\n" for line in lines),
        text=True,
    )
    found = np.loadtxt(printed.splitlines())
    assert found.shape == wanted.shape
    assert np.abs(found - wanted).max() <= 1e-5
