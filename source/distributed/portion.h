// One rank's portion of a reduction across ranks, and the steps that all such reductions take.
#pragma once

#include <ostream>

#include "sheaf/core/reduce/arrange.h"
#include "sheaf/distributed/group.h"

namespace sheaf::detail {

/// Its arguments, with 16-bit floats in Float32. Only Extreme is collective.
struct Portion {
  /// Checks the arguments, and writes what the ranks must agree on.
  Portion(std::ostream& out, const char* operation, const XTensor& input, const Axes& axes,
          const Group& ranks, const ReduceOptions& given, unsigned honours);

  /// How many elements of each slice this rank has; in Int64, and able to broadcast to the result.
  XTensor Lengths() const;
  /// The same without those that are left out.
  XTensor IncludedCounts() const;

  /// The largest or smallest element of each slice on any rank; recorded.
  XTensor Extreme(bool smallest) const;

  /// `values`, with `options.empty` or else `otherwise` where the flags are true.
  XTensor OrEmpty(const XTensor& is_empty, const XTensor& values, Scalar otherwise) const;

  const char* name;
  XTensor x;
  Axes over;
  Group group;
  ReduceOptions options;  ///< Without `empty` and `correction`, which are for the joined slices.
  std::optional<Scalar> empty;
  Sliced sliced;
};

}  // namespace sheaf::detail
