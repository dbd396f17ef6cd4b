"""For the tests that run programs. SHEAF_BIN names the folder that holds those."""

import pytest

pytest.register_assert_rewrite("programs")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own."""
    monkeypatch.chdir(tmp_path)
