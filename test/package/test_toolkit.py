"""./dev is shown a GPU and CUDA toolkits that are only scripts. Which build does it ask for?"""

import os
import re
import shutil
from pathlib import Path

import pytest

from programs import TESTS, read, run, write

DEV = TESTS.parent / "dev"
VERSIONS = ["11.8", "99.2", "99.10"]


def fake(path, command):
    write(path, f"#!/bin/sh\n{command}\n")
    os.chmod(path, 0o755)


@pytest.fixture(autouse=True)
def tools(empty_folder, monkeypatch):
    """Gives the real CMake."""
    cmake = shutil.which("cmake")
    fake("tools/nvidia-smi", 'printf "%s\\n" ${GPUS:-9.0}')
    fake("tools/cmake", 'echo "$2 with ${CUDACXX:-nothing} for ${CUDAARCHS:-all}" >&2; exit 1')
    for version in VERSIONS:
        said = f"'Cuda compilation tools, release {version}, V' sm_75 sm_86 sm_90"
        fake(f"{version}/nvcc", f"printf '%s\\n' {said}")
    for name in "SHEAF_PRESET", "CUDACXX", "CUDAARCHS":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SHEAF_NO_INSTALL", "1")
    folders = [str(Path(folder).absolute()) for folder in ["tools", *VERSIONS]]
    monkeypatch.setenv("PATH", ":".join(folders), prepend=":")
    return cmake


@pytest.mark.parametrize(
    ("gpus", "toolkit", "wanted"),
    [
        ("9.0", "", r"\Acuda with .*/99\.10/nvcc for 90$"),
        ("9.0 6.1 8.6 9.0", "99.2", r"\Acuda with .*/99\.2/nvcc for 86;90$"),
        ("9.0", "11.8", r"\ABuilding for the CPU.*12 or later.*\ncpu with"),
        ("9.0 12.0", "", r"\Acuda with .* for all$"),
        ("7.0", "", r"\ABuilding for the CPU.*7\.5 or later.*\ncpu with"),
    ],
)
def test_the_build_suits_the_gpus_and_the_toolkits(gpus, toolkit, wanted):
    named = {"CUDACXX": str(Path(toolkit, "nvcc").absolute())} if toolkit else {}
    run([DEV, "demo"], code=1, err=wanted, GPUS=gpus, **named)


def test_pip_builds_for_the_cpu_beside_old_gpus(tools):
    script = TESTS.parent / "cmake/ChooseCuda.cmake"
    assert "Building for the CPU" in "".join(run([tools, "-P", script], GPUS="6.1 7.0"))


def test_a_wheel_is_for_every_gpu():
    # This copy of ./dev finds its tools installed already.
    packages = re.search(r"python_with wheels (.*)", read(DEV))[1].replace("'", "")
    write("copy/build/wheels/packages", packages)
    fake("copy/build/wheels/bin/pip", 'echo "for ${CUDAARCHS:-all}"; exit 1')
    run([shutil.copy(DEV, "copy"), "wheel"], code=1, out="^for all$")
