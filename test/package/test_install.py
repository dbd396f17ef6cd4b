"""Projects outside the checkout use the build, once it is installed or its archive is unpacked."""

import shutil
from pathlib import Path

import pytest

from programs import BUILD, TESTS, build_project, has, read, run


def installed() -> Path:
    run(["cmake", "--install", BUILD, "--prefix", Path("prefix").absolute()])
    return Path("prefix").absolute()


def unpacked() -> Path:
    run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "packed"])
    Path("prefix").mkdir()
    run(["tar", "-xf", *Path("packed").glob("*.tar.gz"), "-C", "prefix", "--strip-components", 1])
    return Path("prefix").absolute()


def build_copy(project: Path, prefix: Path) -> None:
    build_project(shutil.copytree(project, Path("user")), "build", f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.mark.parametrize("provide", [installed, unpacked])
def test_a_project_finds_sheaf(provide):
    prefix = provide()
    run([prefix / "bin/sheaf-mil", "--version"], out="^Sheaf")
    build_copy(TESTS / "package", prefix)
    run(["build/user"])
    if has("^SHEAF_MPI:BOOL=ON", read(BUILD / "CMakeCache.txt")):
        run(["build/ranks"])


def test_a_project_validates_and_serves_with_the_mil_library():
    build_copy(TESTS.parent / "sample/mil_library", installed())

    def lines(*command):
        return [line.replace(",", " ").split() for line in run(command).out.splitlines()]

    [auc] = [line for line in lines("build/cross_validate") if line[0] == "auc"]
    assert float(auc[1]) > 0.9
    assert [float(line[1]) < 0.5 < float(line[2]) for line in lines("build/serve")] == [True] * 4
    stored = TESTS / "formats/mil-2"
    assert len(lines("build/from_file", f"{stored}.safetensors", f"{stored}.csv")) == 16
