"""The manual's blocks of shell and CMake run, against the build that SHEAF_BUILD names.

The blocks of C++ are among the C++ tests, and those of Python in python/tests/test_manual.py.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
from inputs import write_inputs

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ["SHEAF_BUILD"]).resolve()
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/reference/*.md")])
CODE = {"cpp", "python", "sh", "cmake"}
DATA = {"text", "csv", "json"}


def name_of(page: Path) -> str:
    return str(page.relative_to(ROOT))


def blocks_in(page: Path) -> list[tuple[str, str]]:
    return re.findall(r"^```(.*?)\n(.*?)^```", page.read_text(), re.M | re.S)


def scripts_in(language: str) -> list[object]:
    scripts = {
        name_of(page): "".join(text for kind, text in blocks_in(page) if kind == language)
        for page in PAGES
    }
    return [pytest.param(script, id=name) for name, script in scripts.items() if script]


def is_on(option: str) -> bool:
    return f"\n{option}:BOOL=ON\n" in (BUILD / "CMakeCache.txt").read_text()


def run(*command: object, **options: object) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_block_escapes_the_tests(page: Path) -> None:
    tested = CODE if page.parent != ROOT or page.name == "README.md" else CODE - {"cpp"}
    assert {language for language, _ in blocks_in(page)} <= tested | DATA
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    assert not re.search(r"^( +```|~~~|\n {4}|<pre)", prose, re.M), "start a block with ```"


@pytest.mark.parametrize("script", scripts_in("sh"))
def test_shell(script: str, tmp_path: Path) -> None:
    write_inputs(tmp_path)
    # What the blocks expect of a checkout, without letting them write to it.
    (tmp_path / "build").mkdir()
    for preset in "cpu", "cuda":
        (tmp_path / "build" / preset).symlink_to(BUILD)
    about = subprocess.check_output([BUILD / "bin/sheaf-mil", "--version"], text=True)
    environment = os.environ | {
        "CHECKOUT": str(ROOT),
        "BUILD": str(BUILD),
        "DEVICE": "cuda" if "cuda:0" in about else "cpu",
        "HAS_CUDA": "ON" if is_on("SHEAF_CUDA") else "OFF",
        "HAS_MPI": "1" if is_on("SHEAF_MPI") else "0",
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
    }
    script = script.replace("~/", f"{tmp_path}/")
    run("bash", "-c", f"source '{HERE}/commands.sh'\n{script}", cwd=tmp_path, env=environment)


@pytest.mark.parametrize("script", scripts_in("cmake"))
def test_cmake(script: str, tmp_path: Path) -> None:
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(Mine LANGUAGES CXX)\n"
        f'add_executable(my_program "{ROOT}/test/package/main.cpp")\n{script}'
    )
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "sheaf")
    run("cmake", "-B", "mine", "-GNinja", f"-DCMAKE_PREFIX_PATH={tmp_path}/sheaf", cwd=tmp_path)
    run("cmake", "--build", tmp_path / "mine")
    run(tmp_path / "mine/my_program")
