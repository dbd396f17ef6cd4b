"""The manual's Python blocks run."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/reference/*.md")])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_page(page, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)
    assert blocks
    if any("torch_geometric" in block for block in blocks):
        pytest.importorskip("torch_geometric")
    if any("import pandas" in block for block in blocks):
        pytest.importorskip("pandas")
    if any("import jax" in block for block in blocks):
        pytest.importorskip("jax")
    shutil.copy(ROOT / "test/formats/mil-1.safetensors", tmp_path / "model.safetensors")
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks), {})
