// The steps of ReduceSeveral's gradient that take one slice each.
#pragma once

#include <cmath>
#include <concepts>

#include "sheaf/core/fold/kernels.h"

namespace sheaf::detail {

struct SeveralGradientKernel {
  SHEAF_SHARED float GradOf(int statistic, int64_t cell) const {
    const int64_t skipped = cell / inner * (choice.count - 1) + choice.place[statistic];
    return choice.place[statistic] < 0 ? 0 : grad[cell + skipped * inner.divisor()];
  }

  /// Writes what each element gets, and the factor of its scaled deviation.
  SHEAF_SHARED void FindFactors(int64_t cell) const {
    const int64_t cells = layout.bags * layout.inner;
    const auto n = static_cast<double>(
        counts ? counts[cell] : layout.Begin(cell / inner + 1) - layout.Begin(cell / inner));
    out[cell] = static_cast<float>(GradOf(Summary::kSum, cell) + GradOf(Summary::kMean, cell) / n);
    if (saved == nullptr) return;
    const double freedom = n > correction ? n - correction : 0;
    const double root = saved[Summary::kRoot * cells + cell];
    double factor = 0;
    if (choice.place[Summary::kVariance] >= 0)
      factor += 2.0 * GradOf(Summary::kVariance, cell) /
                (freedom * saved[Summary::kScale * cells + cell]);
    if (choice.place[Summary::kStd] >= 0)
      factor += GradOf(Summary::kStd, cell) / (root * sqrt(freedom));
    const float rounded = out[cells + cell] = root == 0 ? 0 : static_cast<float>(factor);
    if (takes_rest && std::isfinite(rounded))
      out[cell] -= rounded * saved[Summary::kCentreRest * cells + cell];
  }

  /// Adds the gradients of the extremes to their elements in `out`.
  SHEAF_SHARED void AddExtremes(int64_t cell) const {
    const int64_t bag = cell / inner;
    for (int side = 0; side < 2; ++side) {
      if (choice.place[Summary::kMax + side] < 0) continue;
      const int64_t index = indices[side * layout.bags * layout.inner + cell];
      const int64_t row = index + (layout.offsets ? 0 : layout.Begin(bag));
      if (index >= 0) out[cell + (row - bag) * layout.inner] += GradOf(Summary::kMax + side, cell);
    }
  }

  SHEAF_SHARED void operator()(int64_t cell) const {
    indices.data ? AddExtremes(cell) : FindFactors(cell);
  }

  template <std::invocable<int64_t, SeveralGradientKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(layout.bags * layout.inner, *this, 4);
  }

  Layout layout;
  Divider inner;
  Summary::Choice choice;
  double correction;
  const float* grad;
  const float* saved;
  const int64_t* counts;  ///< If elements are left out, how many are kept.
  float* out;
  Indices indices = {};
  bool takes_rest = false;  ///< What each element gets has the part of the centre's rest.
};

/// A GPU's whole gradient for overlapping bags in one pass over the edges, from factors in `out`
/// that took the rest.
struct SeveralOverEdgesKernel : SeveralGradientKernel {
  const float* x;
  float* x_grad;
};

void RunOnCuda(Device device, const SeveralOverEdgesKernel& kernel);

}  // namespace sheaf::detail
