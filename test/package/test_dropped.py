"""The compiler CXX warns of each result that is dropped by mistake, and of no other."""

import os
import re

from programs import BUILD, run

PROGRAM = """#include <sheaf/sheaf.h>
using namespace sheaf;
struct Net : nn::Module {
  Net(const XTensor& x, Generator& generator) {
    Scatter(x, x, x);  // dropped
    To(x, Device::Cpu());  // dropped
    Clip(x, -1, 1);  // dropped
    Detach(x);  // dropped
    Sort(x);  // dropped
    ReduceMode(x);  // dropped
    Split(x, {1});  // dropped
    nn::Dropout(0.5, generator)(x);  // dropped
    RegisterParameter("a", x);
    RegisterBuffer("b", x);
    RegisterModule("c", nn::LayerNorm(1));
    nn::ClipGradNorm(parameters(), 1);
    x.grad() += 1;
    Assign(x.grad(), x);
  }
};
"""


def test_only_dropped_results_are_warned_of():
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", f"-I{BUILD}/include"]
    said = run([*compiler, "-xc++", "-"], stdin=PROGRAM)
    warned = [int(line) for line in re.findall(r"^<stdin>:(\d+):.*warning", said.err, re.MULTILINE)]
    assert warned == [n for n, line in enumerate(PROGRAM.splitlines(), 1) if "dropped" in line]
