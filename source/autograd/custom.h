#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// What a forward function gives if it has several results, or values for its gradient.
struct CustomResults {
  std::vector<XTensor> results;     ///< At least one. Those that are floats have gradients.
  std::vector<XTensor> saved = {};  ///< Kept for the gradient's function, and not returned.
};

/// What the gradient of a CustomOperation is computed from.
struct GradientCall {
  XTensor grad;                 ///< The gradient of the first result; a copy, free to be changed.
  int input = 0;                ///< Which input's gradient is wanted.
  std::vector<XTensor> inputs;  ///< What the operation was given.
  XTensor result;               ///< The first result.
  /// The gradient of each result: zeros if it was not used, and undefined if it is no float.
  std::vector<XTensor> grads = {};
  std::vector<XTensor> results = {};  ///< All the results.
  /// What the forward function saved. A second derivative through one of these is an error, as
  /// Sheaf does not know how it depends on the inputs: make it a result, or Detach it if it is
  /// constant.
  std::vector<XTensor> saved = {};
};

/// An operation with a gradient of your own. Its link saves the inputs and the results, so
/// neither function may update those in place; the forward one may update untracked inputs.
class CustomOperation {
 public:
  /// Computes the result; nothing inside it is recorded.
  using Forward = std::function<XTensor(const std::vector<XTensor>& inputs)>;
  /// The same for several results, or with values to save.
  using GeneralForward = std::function<CustomResults(const std::vector<XTensor>& inputs)>;
  /// Gives the gradient of one input, with that input's shape, type and device. For second
  /// derivatives, it must be made of recorded operations on the tensors of the call.
  using Gradient = std::function<XTensor(const GradientCall& call)>;

  /// An operation whose links and errors carry `name`.
  CustomOperation(const std::string& name, Forward forward, Gradient gradient);
  template <std::convertible_to<GeneralForward> F>
  requires(!std::convertible_to<F, Forward>)
      CustomOperation(const std::string& name, F forward, Gradient gradient) {
    Define(name, std::move(forward), std::move(gradient));
  }

  /// Runs an operation that has one result, and records it if an input requires a gradient.
  XTensor operator()(const std::vector<XTensor>& inputs) const;

  /// The same for any number of results.
  [[nodiscard]] std::vector<XTensor> Results(const std::vector<XTensor>& inputs) const;

 private:
  void Define(const std::string& name, GeneralForward forward, Gradient gradient);

  const char* name_ = nullptr;
  GeneralForward forward_;
  Gradient gradient_;
};

}  // namespace sheaf
