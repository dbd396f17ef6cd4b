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

  /// What multiplies a row, from its product with itself.
  static SHEAF_SHARED float ScaleOf(int64_t width, float squares) {
    return std::sqrt(static_cast<float>(width)) / (std::sqrt(squares) + kSlack);
  }

  /// For the gradient, from the row's products with itself and with the result's gradient.
  static SHEAF_SHARED Factors SlopesOf(int64_t width, float squares, float along) {
    const float length = std::sqrt(squares), scale = ScaleOf(width, squares);
    return {length > 0 ? -(along / length) * (scale / (length + kSlack)) : 0, scale};
  }

  SHEAF_SHARED Factors FactorsOf(float squares, float along) const {
    return grad == nullptr ? Factors{ScaleOf(width, squares), 0} : SlopesOf(width, squares, along);
  }

  const float *rows, *grad;
  int64_t count, width;
  bool accumulates;  ///< Whether the gradient is added to what `out` holds.
  float* out;
};

void RunOnCpu(const NormaliseKernel& kernel);
void RunOnCuda(Device device, const NormaliseKernel& kernel);

}  // namespace sheaf::detail
