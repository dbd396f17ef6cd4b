// The steps of column_kernels.h, on Float32 tensors that are not empty. Nothing here records a
// link.
#pragma once

#include <utility>

#include "sheaf/core/fused/column_kernels.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// The gradient before an epilogue, in BFloat16 if it `narrows`, and its sum for each place in the
/// last dimension. The first takes the memory of `grad` if nothing else can see that.
std::pair<XTensor, XTensor> ActivationAndBiasGradients(Formula epilogue, const XTensor& grad,
                                                       const XTensor& result, bool narrows);

/// The tensors of a Gating.
struct Gates {
  XTensor Scores() const;
  /// That of `both`, and those of the biases and the weights as the rows of one matrix.
  std::pair<XTensor, XTensor> Gradients(const XTensor& grad) const;

  const XTensor &both, &content_bias, &gate_bias, &weights;
};

}  // namespace sheaf::detail
