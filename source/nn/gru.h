#pragma once

#include <vector>

#include "sheaf/core/segment/segments.h"
#include "sheaf/nn/module.h"

namespace sheaf::nn {

/// The options of Gru, given by name.
struct GruOptions {
  /// Whether a second unit reads each bag from its end. The two states then lie side by side.
  bool bidirectional = false;
  bool bias = true;  ///< Whether there are biases.
};

/// A gated recurrent unit (Cho and others, 2014) that reads the members of each bag in order,
/// without padding. Its formulas and the names of its parameters are those of PyTorch's `nn.GRU`:
///
///     r = sigmoid(W_ir x + b_ir + W_hr h + b_hr)
///     z = sigmoid(W_iz x + b_iz + W_hz h + b_hz)
///     n = tanh(W_in x + b_in + r * (W_hn h + b_hn))
///     h = (1 - z) * n + z * h
///
/// On a GPU, a state of more than 256 units waits for the bags' lengths.
class Gru : public Module {
 public:
  /// Draws the parameters evenly from within 1 / sqrt(hidden) of 0.
  Gru(int64_t inputs, int64_t hidden, Generator& generator, const GruOptions& options = {});

  /// The state after each row: `[rows, inputs]` into `[rows, hidden]`, or twice as wide for two
  /// directions. Each row must be in exactly one bag. States start from `initial`, which has a row
  /// for each bag, or else from 0.
  XTensor operator()(const XTensor& x, const Segments& bags, const XTensor& initial = {}) const;

  /// Each bag's state once it has been read, which for an empty bag is its initial one. Here the
  /// bags may overlap, as windows do.
  XTensor Last(const XTensor& x, const Segments& bags, const XTensor& initial = {}) const;

 private:
  struct Direction {
    XTensor input_weight, state_weight, input_bias, state_bias;
  };

  XTensor Run(const XTensor& x, const Segments& bags, const XTensor& initial, bool only_last) const;

  std::vector<Direction> directions_;
};

}  // namespace sheaf::nn
