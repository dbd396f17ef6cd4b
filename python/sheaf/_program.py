"""Starts the sheaf-mil that lies in the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("sheaf-mil")
    if not program.exists():
        sys.exit(
            "Sheaf was built without sheaf-mil. Install libcli11-dev, libcsv-dev, zlib1g-dev,"
            " libhdf5-dev, libzip-dev, libsimdjson-dev and libpng-dev, and then Sheaf again."
        )
    os.execv(program, ["sheaf-mil", *sys.argv[1:]])
