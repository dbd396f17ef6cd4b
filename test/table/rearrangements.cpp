// The table's operations that only move elements.
#include <array>

#include "table/case.h"

namespace sheaf::test {
namespace {

using Place = std::array<int64_t, 3>;

/// `shape_of` gives the result's shape from the input's, and `source_of` each element's origin.
Case Moved(const std::string& name, const std::function<XTensor(const XTensor&)>& run,
           Place (*shape_of)(Place), Place (*source_of)(Place at, Place in)) {
  const auto reference = [=](const Problem& problem) {
    const Array& x = problem.inputs[0];
    const Place in = {x.shape[0], x.shape[1], x.shape[2]};
    const Place out = shape_of(in);
    Array result{{out[0], out[1], out[2]}};
    for (int64_t i = 0; i < result.shape.size(); ++i) {
      const Place from = source_of({i / out[2] / out[1], i / out[2] % out[1], i % out[2]}, in);
      result.values.push_back(x.values[(from[0] * in[1] + from[1]) * in[2] + from[2]]);
    }
    return result;
  };
  return Case{name, BlockProblems, [run](const Call& call) { return run(call.in[0]); }, reference}
      .WithIntegers()
      .Exact()
      .AlsoOn({3, 301, 223});
}

}  // namespace

std::vector<Case> Rearrangements() {
  // clang-format off
return {
    Moved("Permute", [](const auto& x) { return Permute(x, {2, 0, -2}); },
          [](Place s) { return Place{s[2], s[0], s[1]}; }, [](Place p, Place) { return Place{p[1], p[2], p[0]}; }),
    Moved("SwapOfRows", [](const auto& x) { return Permute(x, {1, 0, 2}); },
          [](Place s) { return Place{s[1], s[0], s[2]}; }, [](Place p, Place) { return Place{p[1], p[0], p[2]}; }).AlsoOn({70, 90, 4}),
    Moved("Reversal", [](const auto& x) { return Permute(x, {2, 1, 0}); },
          [](Place s) { return Place{s[2], s[1], s[0]}; }, [](Place p, Place) { return Place{p[2], p[1], p[0]}; }),
    Moved("Transpose", [](const auto& x) { return Transpose(x); },
          [](Place s) { return Place{s[0], s[2], s[1]}; }, [](Place p, Place) { return Place{p[0], p[2], p[1]}; }),
    Moved("SliceOfRows", [](const auto& x) { return sheaf::Slice(x, 1, x.dim(0)); },
          [](Place s) { return Place{s[0] - 1, s[1], s[2]}; }, [](Place p, Place) { return Place{p[0] + 1, p[1], p[2]}; }).WithoutThreads(),
    Moved("Slice", [](const auto& x) { return sheaf::Slice(x, 1, -1, 1); },
          [](Place s) { return Place{s[0], s[1] - 2, s[2]}; }, [](Place p, Place) { return Place{p[0], p[1] + 1, p[2]}; }),
    Moved("Concatenate", [](const auto& x) { return Concatenate({x, x, x}, -1); },
          [](Place s) { return Place{s[0], s[1], 3 * s[2]}; }, [](Place p, Place s) { return Place{p[0], p[1], p[2] % s[2]}; }),
    Moved("SplitAndRotate", [](const auto& x) { const auto parts = Split(x, {1, 0, x.dim(1) - 1}, 1); return Concatenate({parts[2], parts[1], parts[0]}, 1); },
          [](Place s) { return s; }, [](Place p, Place s) { return Place{p[0], (p[1] + 1) % s[1], p[2]}; }),
    Moved("PadAndCut", [](const auto& x) { return sheaf::Slice(Pad(x, 2, 3, 1, {.fill = 7}), 3, -3, 1); },
          [](Place s) { return Place{s[0], s[1] - 1, s[2]}; }, [](Place p, Place) { return Place{p[0], p[1] + 1, p[2]}; }),
    Moved("Stack", [](const auto& x) { const auto two = Split(sheaf::Slice(x, 0, 2), {1, 1}); return Stack({Squeeze(two[0], 0), Squeeze(two[1], 0)}, -1); },
          [](Place s) { return Place{s[1], s[2], 2}; }, [](Place p, Place) { return Place{p[2], p[0], p[1]}; }),
    Moved("BroadcastTo", [](const auto& x) { return BroadcastTo(sheaf::Slice(x, 2, 3, 1), x.shape()); },
          [](Place s) { return s; }, [](Place p, Place) { return Place{p[0], 2, p[2]}; }),
};
  // clang-format on
}

}  // namespace sheaf::test
