"""A project takes this checkout's last commit through FetchContent. Each case compiles Sheaf."""

import shutil

import pytest

from programs import TESTS, build_project, run


@pytest.mark.parametrize("shared", ["OFF", "ON"])
def test_a_project_fetches_sheaf(shared, tmp_path):
    commit = run(["git", "-C", TESTS, "rev-parse", "HEAD"]).out.strip()
    source = shutil.copytree(TESTS / "package", tmp_path / "user")
    sheaf = [f"-DSHEAF_URL={TESTS.parent.as_uri()}", f"-DSHEAF_TAG={commit}"]
    build_project(source, "build", *sheaf, f"-DBUILD_SHARED_LIBS={shared}")
    run(["build/user"])
