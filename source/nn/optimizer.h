#pragma once

#include <cstdint>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf::nn {

/// The options of AdamW, given by name.
struct AdamWOptions {
  double learning_rate = 1e-3;  ///< About how far a step moves an element.
  double weight_decay = 1e-2;   ///< Each step shrinks a parameter by this times the learning rate.
  double beta1 = 0.9;           ///< The decay of the gradient's running mean.
  double beta2 = 0.999;         ///< The decay of its square's running mean.
  double epsilon = 1e-8;        ///< Added to the denominator.
};

/// Adam with decoupled weight decay (Loshchilov and Hutter).
class AdamW {
 public:
  /// Optimises `parameters`: distinct leaves that require a gradient.
  explicit AdamW(const std::vector<XTensor>& parameters, const AdamWOptions& options = {});
  AdamW(AdamW&&) = default;
  AdamW& operator=(AdamW&&) = default;

  /// Updates, in place, each parameter that has a gradient.
  void Step();
  /// Forgets the gradients of all the parameters.
  void ClearGrad();

  /// The learning rate of the next step.
  double learning_rate() const { return options_.learning_rate; }
  /// Changes the learning rate.
  void set_learning_rate(double rate);

 private:
  struct Entry {
    XTensor parameter, mean, square;
    int64_t steps;
  };

  AdamWOptions options_;
  std::vector<Entry> entries_;
};

}  // namespace sheaf::nn
