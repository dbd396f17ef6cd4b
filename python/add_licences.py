"""Copies a repaired wheel, and adds the licence texts of all that it bundles.

They are those that Debian or Ubuntu installed with each library. A library of unknown origin is
an error.
"""

import argparse
import importlib.metadata
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

# Their code is compiled into Sheaf's own files.
COMPILED_IN = ["libhwy-dev", "nlohmann-json3-dev", "libcli11-dev", "libsimdjson-dev"]
COMPILED_IN_FROM_PIP = ["nanobind", "jaxlib"]


def package_of(pattern: str) -> str:
    found = subprocess.run(["dpkg-query", "--search", pattern], capture_output=True, text=True)
    owner = re.search(r"^([a-z0-9][a-z0-9+.-]+)[:,]", found.stdout, re.MULTILINE)
    if owner is None:
        sys.exit(f"No installed package has {pattern}, so its licence is unknown.")
    return owner[1]


def copyright_of(package: str) -> Path:
    return Path("/usr/share/doc", package, "copyright")


def cuda_licence(nvcc: Path) -> Path:
    """That of the runtime, which is linked in."""
    nvcc = nvcc.resolve()
    beside = [nvcc.parents[1] / name for name in ("EULA.txt", "LICENSE")]
    return next(filter(Path.exists, beside), None) or copyright_of(package_of(str(nvcc)))


def licences(unpacked: Path, nvcc: Path | None) -> Iterator[tuple[str, Path]]:
    """Each text, and a name for it."""
    # auditwheel puts a hash into a library's name.
    names = [re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in unpacked.glob("*.libs/*")]
    names += [path.name for path in unpacked.glob("sheaf/libgomp.*")]
    for package in {*COMPILED_IN, *(package_of(f"*/{name}") for name in names)}:
        yield package, copyright_of(package)
        # Debian keeps the long and usual texts apart.
        for name in re.findall(r"common-licenses/([\w.-]*\w)", copyright_of(package).read_text()):
            if (common := Path("/usr/share/common-licenses", name)).exists():
                yield f"common-licenses/{name}", common
    for package in COMPILED_IN_FROM_PIP:
        files = importlib.metadata.files(package) or []
        text = next(f for f in files if ".dist-info" in f.parts[0] and "LICENSE" in f.name)
        yield package, Path(text.locate())
    if nvcc:
        yield "cuda", cuda_licence(nvcc)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel")
    parser.add_argument("folder", type=Path, help="where to write the copy")
    parser.add_argument("--nvcc", type=Path, help="the compiler of a wheel for GPUs")
    arguments = parser.parse_args()
    tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as work:
        subprocess.check_call([*tool, "unpack", arguments.wheel, "--dest", work])
        [unpacked] = Path(work).iterdir()
        [info] = unpacked.glob("*.dist-info")
        for name, text in licences(unpacked, arguments.nvcc):
            copy = info / "licenses" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(text.read_bytes())
        arguments.folder.mkdir(exist_ok=True)
        subprocess.check_call([*tool, "pack", unpacked, "--dest-dir", arguments.folder])


if __name__ == "__main__":
    main()
