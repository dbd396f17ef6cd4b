#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// What the gradient of a CustomOperation is computed from.
struct GradientCall {
  XTensor grad;                 ///< The gradient of the result; a copy, free to be changed.
  int input = 0;                ///< Which input's gradient is wanted.
  std::vector<XTensor> inputs;  ///< What the operation was given.
  XTensor result;               ///< What it gave.
};

/// An operation with a gradient of your own. Its link saves the inputs and the result, so
/// neither function may update those in place; the forward one may update untracked inputs.
class CustomOperation {
 public:
  /// Computes the result; nothing inside it is recorded.
  using Forward = std::function<XTensor(const std::vector<XTensor>& inputs)>;
  /// Gives the gradient of one input, with that input's shape, type and device. For second
  /// derivatives, it must be made of recorded operations on the tensors of the call.
  using Gradient = std::function<XTensor(const GradientCall& call)>;

  /// An operation whose links and errors carry `name`.
  CustomOperation(const std::string& name, Forward forward, Gradient gradient);

  /// Runs the operation, and records it if an input requires a gradient.
  XTensor operator()(const std::vector<XTensor>& inputs) const;

 private:
  const char* name_;
  Forward forward_;
  Gradient gradient_;
};

}  // namespace sheaf
