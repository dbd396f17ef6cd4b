#pragma once

#include <cstdint>
#include <vector>

#include "sheaf/core/math/activation.h"
#include "sheaf/core/random/random.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::nn {

/// x * weight' + bias, along the last dimension. Copies share their parameters.
class Linear {
 public:
  /// Draws the weight and the bias evenly from within 1 / sqrt(inputs) of 0.
  Linear(int64_t inputs, int64_t outputs, Generator& generator, Device device = Device::Cpu(),
         DataType dtype = DataType::Float32);

  /// Turns `[..., inputs]` into `[..., outputs]`, and activates the result.
  XTensor operator()(const XTensor& x, Activation activation = Activation::None) const;

  /// The weight, of shape `[outputs, inputs]`.
  const XTensor& weight() const { return weight_; }
  /// The bias, of shape `[outputs]`.
  const XTensor& bias() const { return bias_; }
  /// The weight and the bias, for an optimiser.
  std::vector<XTensor> parameters() const { return {weight_, bias_}; }

 private:
  XTensor weight_;
  XTensor bias_;
};

}  // namespace sheaf::nn
