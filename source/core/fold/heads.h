// The gradients of a weighted sum whose weights are one for each row and head. Nothing here makes a
// product of the input's size, or records a link.
#pragma once

#include <cmath>

#include "sheaf/core/fold/slicing.h"
#include "sheaf/core/kernel/wide_sum.h"

namespace sheaf::detail {

/// What the gradient of a mean's weights needs beyond a sum's. All are laid out as the results are.
struct Centres {
  XTensor means, rests;  ///< Together they are the means before rounding.
  XTensor lifts;         ///< Factors of the sums, which are the same across a head.
};

/// For each member and head, the sum over the head's columns of x, less any mean, times its bag's
/// `grad`.
struct DotsKernel {
  /// The result, from the plain sum.
  template <class T>
  SHEAF_SHARED T Finish(T sum, const T* from, int64_t cell) const {
    if (!std::isfinite(sum)) sum = Again(from, cell);
    return centre ? sum * static_cast<const T*>(lifts)[cell] : sum;
  }

  /// The sum in a wider range.
  template <class T>
  SHEAF_SHARED T Again(const T* from, int64_t cell) const {
    // The difference of two halves cannot overflow.
    const auto half_of = [&](const void* part, int64_t c) {
      return centre ? static_cast<const T*>(part)[cell + c] / 2.0 : 0;
    };
    WideSum<T> sum;
    for (int64_t c = 0; c < width; ++c) {
      sum.Add(from[c] / 2.0 - half_of(centre, c) - half_of(rest, c),
              static_cast<const T*>(grad)[cell + c]);
    }
    return sum.Total(2, 0);
  }

  DataType dtype;
  Layout layout;
  int64_t width;  ///< Of a head.
  const void* x;
  const void* grad;
  const void *centre, *rest, *lifts;  ///< The Centres, or null.
  const int64_t* places;              ///< Each member's row of `out`, or null for its own number.
  void* out;
};

void RunOnCpu(const DotsKernel& kernel);
void RunOnCuda(Device device, const DotsKernel& kernel);

/// Runs a DotsKernel, whose heads have `width` columns, into a new tensor of `shape`.
XTensor HeadDots(const XTensor& x, const XTensor& grad, const Slicing& slicing, int64_t width,
                 const Shape& shape, const XTensor& places, const Centres& centres = {});

}  // namespace sheaf::detail
