"""Checks that each layer, and each family in core, includes only itself and those before it,
that public headers stand alone, that programs and the binding use only those, and that no two
headers define the same type."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# docs/reference/source.md says what each is for.
RAW_FAMILIES = ["kernel", "copy", "segment", "map", "fold", "fused", "update"]
FAMILIES = ["group", "index", "shape", "math", "reduce", "scan", "order", "matrix"]
FAMILIES += ["edges", "image", "attention", "recurrent", "random"]
MIL_PARTS = ["results.h", "options.h", "documents.h", "dataset.h", "base/", "data/", "trees/"]
MIL_PARTS += ["dataset.", "nested/", "ridge/", "model/", "score/", "report/", "jobs/", "model."]
MIL_PARTS += ["train.", "read/"]
ORDER = [
    "tensor/",
    *(f"core/{family}/" for family in RAW_FAMILIES + FAMILIES),
    "core/about.",
    "autograd/",
    "operations/",
    "nn/",
    "io/",
    "distributed/",
    *(f"mil/{part}" for part in MIL_PARTS),
]
MAIN_HEADERS = ["sheaf.h", "operations.h", "distributed.h", "mil.h", "mil_read.h"]
DETAIL = re.compile(r"(?<![\w:])(sheaf::)?detail::|namespace (sheaf::)?detail\b")
FLAG = re.compile(r'(?:"[^"\n]*?|// .*?)(?<![\w-])(--[a-z][a-z-]+)(?![\w;])')
PRIVATE_LIBRARIES = re.compile(r"hwy/|cuda|cub|cblas|omp\.h|mpi\.h|nccl")


def includes(path: Path) -> list[str]:
    return re.findall(r'^#include [<"](.*)[>"]', path.read_text(), re.MULTILINE)


def rank(name: str) -> int:
    return next((i for i, start in enumerate(ORDER) if name.startswith(start)), len(ORDER))


def library_faults(source: Path) -> Iterator[str]:
    public = {header for main in MAIN_HEADERS for header in includes(source / main)}
    for path in sorted(source.glob("*/**/*.*")):
        name = path.relative_to(source).as_posix()
        if path.name == "CMakeLists.txt":
            continue
        if name.startswith("mil/") and (flag := FLAG.search(path.read_text())):
            yield f"{path}: the library names the flag {flag[1]}; use a Setting"
        if rank(name) == len(ORDER):
            yield f"{path}: its folder has no place in the order"
        is_raw = any(name.startswith(f"core/{family}/") for family in RAW_FAMILIES)
        for header in includes(path):
            is_ours = header.startswith("sheaf/")
            is_on_sheaf = name.startswith("mil/") and header == "sheaf/sheaf.h"
            if is_ours and not is_on_sheaf and rank(header.removeprefix("sheaf/")) > rank(name):
                yield f"{path}: {header} comes later in the order"
            if is_raw and header == "sheaf/tensor/record.h":
                yield f"{path}: this family records no links"
            if header == "ranges":
                yield f"{path}: Clang 14 cannot compile the views of <ranges>"
            is_private = header not in public if is_ours else PRIVATE_LIBRARIES.match(header)
            if is_private and f"sheaf/{name}" in public:
                yield f"{path}: a public header includes {header}"


def repeated_types(source: Path) -> Iterator[str]:
    """The linker would take a template's instance for one of them as that for the other."""
    homes: dict[tuple[str, str], Path] = {}
    for path in sorted(source.glob("**/*.h")):
        space = ""
        for line in path.read_text().splitlines():
            if opened := re.match(r"namespace (?:sheaf::)?([\w:]+) {", line):
                space = opened[1]
            defined = re.match(r"(?:struct|class) (\w+) (?:final )?[:{]", line)
            if defined and (home := homes.setdefault((space, defined[1]), path)) != path:
                yield f"{path}: {defined[1]} is also defined in {home}"


def program_faults(folder: Path) -> Iterator[str]:
    for path in sorted(folder.rglob("*.*")):
        if path.suffix not in (".h", ".cpp", ".cu"):
            continue
        if DETAIL.search(path.read_text()):
            yield f"{path}: a program uses the namespace detail"
        for header in includes(path):
            # sheaf-mil shows what the engine has read, so it sees the engine's own headers.
            if folder.name == "app" and header.startswith("sheaf/mil/"):
                continue
            if header.startswith("sheaf/") and header.removeprefix("sheaf/") not in MAIN_HEADERS:
                yield f"{path}: a program includes {header}, not a main header"


if __name__ == "__main__":
    found = list(library_faults(Path(sys.argv[1])))
    found += repeated_types(Path(sys.argv[1]))
    found += [fault for folder in sys.argv[2:] for fault in program_faults(Path(folder))]
    sys.exit("\n".join(found) or None)
