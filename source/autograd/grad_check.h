#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The options of GradCheck, given by name.
struct GradCheckOptions {
  /// How far an element is moved, relative to its size if that is above 1.
  double step = 1e-6;
  /// The difference that is allowed, relative to the gradient if that is above 1.
  double tolerance = 1e-5;
  /// A larger input has this many of its elements checked, which are chosen at random.
  int64_t samples = 64;
  /// With 2, the gradients of the gradients are checked too, and so on.
  int order = 1;
};

/// What GradCheck found.
struct GradCheckResult {
  /// Whether all the gradients agreed.
  explicit operator bool() const { return message.empty(); }

  /// Names the first element whose gradients disagree, with both values; empty if there is none.
  std::string message;
};

/// Compares Backward with central differences, for each Float64 input that requires a gradient.
/// `function` must give the same result for the same inputs. No tensor of the caller's is changed.
[[nodiscard]] GradCheckResult GradCheck(
    const std::function<XTensor(const std::vector<XTensor>&)>& function,
    const std::vector<XTensor>& inputs, const GradCheckOptions& options = {});

}  // namespace sheaf
