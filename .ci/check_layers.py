"""Checks that each layer includes only those below it, and that public headers stand alone."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["tensor", "core", "autograd", "nn", "io"]
PRIVATE_LIBRARIES = re.compile(r"hwy/|cuda|cub|cblas|omp\.h")


def includes(path: Path) -> list[str]:
    return re.findall(r'^#include [<"](.*)[>"]', path.read_text(), re.MULTILINE)


def faults(source: Path, sample: Path) -> Iterator[str]:
    public = set(includes(source / "sheaf.h"))
    for path in sorted(source.glob("*/**/*.*")):
        name = path.relative_to(source)
        allowed = LAYERS[: LAYERS.index(name.parts[0]) + 1]
        for header in includes(path):
            is_ours = header.startswith("sheaf/")
            if is_ours and header.split("/")[1] not in allowed:
                yield f"{path}: {header} is in a higher layer"
            is_private = header not in public if is_ours else PRIVATE_LIBRARIES.match(header)
            if is_private and f"sheaf/{name}" in public:
                yield f"{path}: a public header includes {header}"
    for path in sorted(sample.rglob("*.*")):
        for header in includes(path):
            if header.startswith("sheaf/") and header != "sheaf/sheaf.h":
                yield f"{path}: a sample includes {header}, not sheaf/sheaf.h"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]), Path(sys.argv[2]))) or None)
