#pragma once

#include "table/case.h"

namespace sheaf::test {

/// `q` from among so many others that they share their passes on every device.
XTensor AmongMany(double q, const ReduceOptions& options, const XTensor& x, const auto&... over) {
  std::vector<double> qs = {q};
  for (int i = 22; i >= 0; --i) qs.push_back(i / 22.0);
  return Squeeze(sheaf::Slice(ReduceQuantile(x, qs, over..., options), 0, 1), 0);
}

/// For the rows over ranges: `run`, with their lists given as ranges.
Run AsRanges(const Run& run);

}  // namespace sheaf::test
