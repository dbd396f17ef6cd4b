#pragma once

#include <cmath>
#include <cstdint>

#include "sheaf/tensor/device.h"
#include "sheaf/tensor/shared.h"

namespace sheaf::detail {

/// Multiplies each row by the root of its width over its length plus kSlack. Given the result's
/// `grad`, it finds the rows' gradient instead. No size is 0.
struct NormaliseKernel {
  static constexpr float kSlack = 0.1F;

  /// out = of_row * row + of_grad * grad.
  struct Factors {
    float of_row, of_grad;
  };

  /// From the row's products with itself and with its `grad`.
  SHEAF_SHARED Factors FactorsOf(float squares, float along) const {
    const float length = std::sqrt(squares),
                factor = std::sqrt(static_cast<float>(width)) / (length + kSlack);
    if (grad == nullptr) return {factor, 0};
    return {length > 0 ? -(along / length) * (factor / (length + kSlack)) : 0, factor};
  }

  const float *rows, *grad;
  int64_t count, width;
  bool accumulates;  ///< Whether the gradient is added to what `out` holds.
  float* out;
};

void RunOnCpu(const NormaliseKernel& kernel);
void RunOnCuda(Device device, const NormaliseKernel& kernel);

}  // namespace sheaf::detail
