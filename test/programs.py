"""Runs sheaf-mil as a user would, and writes small files for it. It needs nothing but pytest."""

import json
import os
import re
import shlex
import struct
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

TESTS = Path(__file__).parent
BIN = Path(os.environ.get("SHEAF_BIN", TESTS.parent / "build/cpu/bin")).absolute()
BUILD = BIN.parent
MIL = BIN / "sheaf-mil"
Rows = list[list[Any]]


def read(path: str | Path) -> str:
    return Path(path).read_text("utf-8", "surrogateescape")


def has(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.MULTILINE) is not None


def same(*paths: str | Path) -> bool:
    return len({Path(path).read_bytes() for path in paths}) == 1


def cells(text: str) -> list[list[str]]:
    return [line.split(",") for line in text.splitlines()]


class Said(NamedTuple):
    out: str
    err: str


def run(
    command: Sequence[Any],
    code: int = 0,
    out: str = "",
    err: str = "",
    stdin: str | bytes | Path = b"",
    **variables: str,
) -> Said:
    """Checks the exit code, and that each stream has its pattern. The streams are the files `out`
    and `err`. Input comes through a pipe, unless it is a Path."""
    with open("out", "w") as to, open("err", "w") as notes:
        start = {"stdout": to, "stderr": notes, "env": os.environ | variables}
        if isinstance(stdin, Path):
            with stdin.open() as file:
                done = subprocess.run([*map(str, command)], stdin=file, **start)
        else:
            given = stdin.encode() if isinstance(stdin, str) else stdin
            done = subprocess.run([*map(str, command)], input=given, **start)
    said = Said(read("out"), read("err"))
    assert (done.returncode, has(out, said.out), has(err, said.err)) == (code, True, True), (
        f"{command} was to give {code}, /{out}/ and /{err}/:\n{said.out}{said.err}"
    )
    return said


def mil(arguments: str, **wanted: Any) -> Said:
    """The arguments are split as by a shell."""
    return run([MIL, *shlex.split(arguments)], **wanted)


def build_project(source: Path, folder: str | Path, *options: str) -> None:
    """Configures and builds a CMake project."""
    run(["cmake", "-S", source, "-B", folder, "-G", "Ninja", "--log-level=WARNING", *options])
    run(["cmake", "--build", folder, "--parallel", len(os.sched_getaffinity(0))])


def refuses(arguments: str, cause: str, code: int = 3, **more: Any) -> Said:
    return mil(arguments, code=code, err=cause, **more)


def trains(file: str, flags: str = "") -> Said:
    """Saves a model as FILE.model."""
    name = shlex.quote(file)
    return mil(f"train {name} {flags} --model {name}.model --epochs 2 --hidden 4", out="^bags")


@contextmanager
def started(command: Sequence[Any]) -> Iterator[subprocess.Popen[bytes]]:
    """A process that writes both its streams to the file `log`, and does not outlive the block."""
    with (
        open("log", "w") as log,
        subprocess.Popen([*map(str, command)], stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def wait_until(holds: Callable[[], Any], process: subprocess.Popen[bytes]) -> None:
    while not holds():
        assert process.poll() is None, read("log")
        time.sleep(0.001)


def has_trained(checkpoint: str) -> bool:
    """Whether a checkpoint is there, with an epoch done."""
    return os.path.exists(checkpoint) and has('"epoch":"[1-9]', read(checkpoint))


def text_of(rows: Iterable[Any], header: str = "") -> str:
    """A row is a line or a list of its cells."""
    lines = [row if isinstance(row, str) else ",".join(map(str, row)) for row in rows]
    return "".join(f"{line}\n" for line in ([header] if header else []) + lines)


def write(path: str, rows: Iterable[Any] | str, header: str = "") -> str:
    """Writes rows or a whole text, and returns the text."""
    text = rows if isinstance(rows, str) else text_of(rows, header)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8", "surrogateescape")
    return text


def rows(more: Callable[[int, int], list[Any]] = lambda bag, row: []) -> Rows:
    """12 bags of two rows each, as bag,label,x,y and `more` of the bag's and the row's number."""
    return [
        [f"b{bag}", bag % 2, x, y, *more(bag, 2 * bag - 1 + second)]
        for bag in range(1, 13)
        for second, (x, y) in enumerate([(bag % 2 * 9, bag + 0.5), (0, 1)])
    ]


def table(path: str = "clean.csv") -> str:
    return write(path, rows(), "bag,label,x,y")


def npy(path: str, values: Iterable[int], shape: tuple[int, ...] = (-1, 2)) -> None:
    """An array of bytes, by default with two columns."""
    data = bytes(values)
    shape = (len(data) // 2, 2) if shape == (-1, 2) else shape
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}".ljust(117)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b"\x93NUMPY\1\0\x76\0" + f"{header}\n".encode() + data)


def safetensors(stem: str, features: Rows, coords: Rows | None = None, **metadata: str) -> None:
    header: dict[str, Any] = {"__metadata__": metadata}
    data = b""
    for name, array in ("features", features), ("coords", coords):
        if array is not None:
            raw = b"".join(struct.pack(f"<{len(row)}f", *row) for row in array)
            shape = [len(array), len(array[0]) if array else 2]
            places = [len(data), len(data + raw)]
            header[name] = {"dtype": "F32", "shape": shape, "data_offsets": places}
            data += raw
    text = json.dumps(header).encode()
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    Path(f"{stem}.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)


def slides() -> str:
    """s1.npy to s6.npy in the folder `bags`, with labels.csv, which it returns, and its model."""
    for slide in range(1, 7):
        npy(f"bags/s{slide}.npy", [slide, 1, 2, slide % 2])
    labels = write("labels.csv", ([f"s{s}", s % 2] for s in range(1, 7)), "slide,label")
    trains("labels.csv", "--bags bags")
    return labels


def arff(classes: str, *lines: str) -> str:
    """Bags of rows with x, y and z, where z is nominal."""
    attributes = ["id {a,b}", "bag relational", "x numeric", "y real", "z {7,8}"]
    declared = [f"@attribute {attribute}" for attribute in attributes]
    return text_of(
        ["@relation r", *declared, "@end bag", f"@attribute class {classes}", "@data", *lines]
    )


def can_mount() -> bool:
    """Whether a mount namespace can be made, as IN_NAMESPACE does."""
    return subprocess.run([*IN_NAMESPACE, "mount", "--bind", ".", "."]).returncode == 0


IN_NAMESPACE = ["unshare", "--map-root-user", "--mount"]


def with_mount(folder: str, place: str, arguments: str) -> list[Any]:
    """A command in which only sheaf-mil sees `folder` at `place`."""
    script = f'mount --bind {folder} {place} && exec "$@"'
    return [*IN_NAMESPACE, "sh", "-c", script, "sh", MIL, *shlex.split(arguments)]
