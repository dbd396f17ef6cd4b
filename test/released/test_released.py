"""Holds the build, and the Python package on the path, to what users of the last release have: its
manual, its examples and samples, which come from git history, and the files that they stored."""

import re
import shutil
import subprocess
import sys

import pytest

from programs import BIN, BUILD, TESTS, build_project, read, run

RELEASE = "79b5a94"
WORK = BUILD / "released"
SOURCE, INSTALLED = WORK / "source", WORK / "installed"
PYTEST = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider"]


@pytest.fixture(scope="module", autouse=True)
def release():
    for folder in SOURCE, INSTALLED:
        shutil.rmtree(folder, ignore_errors=True)
    SOURCE.mkdir(parents=True)
    subprocess.check_output(["cmake", "--install", BUILD, "--prefix", INSTALLED])
    # The library and the package are left out, so nothing of them can be found but today's.
    archive = ["git", "-C", TESTS.parent, "archive", RELEASE, ":!source", ":!python/sheaf"]
    subprocess.run(["tar", "-x", "-C", SOURCE], input=subprocess.check_output(archive), check=True)


def test_its_examples_and_samples_build_and_work():
    build_project(
        TESTS / "released", WORK, f"-DCMAKE_PREFIX_PATH={INSTALLED}", f"-DRELEASE={SOURCE}"
    )
    run([WORK / "bin/examples", "--gtest_brief=1"])
    run([WORK / "bin/package/user"])
    # Other tests train today's samples, which takes minutes.
    compare = ["diff", "-rq", "-x", "mil_library", SOURCE / "sample", TESTS.parent / "sample"]
    if subprocess.run(compare).returncode != 0:
        run([SOURCE / "test/sample/samples_test.sh", WORK / "bin"], OMP_WAIT_POLICY="passive")


def test_its_manual_of_python_runs():
    run([*PYTEST, "--noconftest", SOURCE / "python/tests/test_manual.py"])


def test_the_program_takes_each_flag_of_its_manual():
    def flags(texts):
        return {flag for text in texts for flag in re.findall(r"--[a-z][a-z-]+", text)}

    pages = [read(page).replace("iconv --list", "") for page in SOURCE.glob("docs/sheaf-mil*.md")]
    commands = ["inspect", "cv", "train", "evaluate", "predict", "demo"]
    helps = [run([INSTALLED / "bin/sheaf-mil", command, "--help"]).out for command in commands]
    assert pages and flags(pages) <= flags(helps)


def test_the_files_of_every_release_open():
    run([BIN / "sheaf-test", "--gtest_brief=1", "--gtest_filter=*Format*:Checkpoint.*"])
    run([*PYTEST, TESTS / "formats"], SHEAF_BIN=str(INSTALLED / "bin"))
    run([*PYTEST, TESTS.parent / "python/tests/test_formats.py"])
