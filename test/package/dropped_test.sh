#!/usr/bin/env bash
# The compiler $1, with Sheaf's headers in $2, must warn of each result that is dropped by mistake,
# and of no other.
set -euo pipefail
program=$(
  cat <<'END'
#include <sheaf/sheaf.h>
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
END
)
diff <(grep -n dropped <<<"$program" | cut -d: -f1) \
  <("$1" -std=c++20 -fsyntax-only -I"$2" -xc++ - <<<"$program" 2>&1 | sed -n 's/^<stdin>:\([0-9]*\):.*\(warning\|error\).*/\1/p')
