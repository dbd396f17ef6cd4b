#include "sheaf/nn/optimizer.h"

#include <cmath>
#include <unordered_set>

#include "sheaf/core/shape/create.h"
#include "sheaf/core/update/kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::nn {

using namespace detail;

namespace {

void CheckOption(const char* option, double value, double limit = HUGE_VAL) {
  if (!(value >= 0 && value < limit))
    Fail("AdamW", option, " is ", value, ", not in [0, ", limit, ")");
}

AdamStep<double> StepNumbers(const AdamWOptions& options, int64_t steps) {
  return {options.beta1,
          1 - options.beta1,
          options.beta2,
          1 - options.beta2,
          options.epsilon,
          1 - options.learning_rate * options.weight_decay,
          options.learning_rate / (1 - std::pow(options.beta1, steps)),
          1 / std::sqrt(1 - std::pow(options.beta2, steps))};
}

}  // namespace

AdamW::AdamW(const std::vector<XTensor>& parameters, const AdamWOptions& options)
    : options_(options) {
  CheckOption("learning_rate", options.learning_rate);
  CheckOption("weight_decay", options.weight_decay);
  CheckOption("beta1", options.beta1, 1);
  CheckOption("beta2", options.beta2, 1);
  CheckOption("epsilon", options.epsilon);
  if (parameters.empty()) Fail("AdamW", "there are no parameters");
  std::unordered_set<const TensorState*> seen;
  for (const XTensor& x : parameters) {
    CheckDefined("AdamW", x);
    if (!x.requires_grad() || x.link() != nullptr) {
      Fail("AdamW", "parameter ", entries_.size(), " is not a leaf that requires a gradient");
    }
    if (!seen.insert(&TensorState::Of(x)).second) {
      Fail("AdamW", "parameter ", entries_.size(), " is in the list twice");
    }
    const auto zeros = [&] { return Zeros(x.shape(), x.device(), x.dtype()); };
    entries_.push_back({x, zeros(), zeros(), 0});
  }
}

void AdamW::Step() {
  AdamKernel kernel;
  Device device = Device::Cpu();
  const auto flush = [&] {
    if (kernel.count > 0) Launch(device, kernel);
    kernel.count = 0;
  };
  for (Entry& entry : entries_) {
    const XTensor& x = entry.parameter;
    const XTensor grad = x.grad();
    if (!grad.defined()) continue;
    if (x.device() != device || x.dtype() != kernel.dtype ||
        kernel.count == AdamKernel::kMostParameters) {
      flush();
    }
    device = x.device();
    kernel.dtype = x.dtype();
    kernel.parameters[kernel.count++] = {DataOf(x),          DataOf(grad),
                                         DataOf(entry.mean), DataOf(entry.square),
                                         x.size(),           StepNumbers(options_, ++entry.steps)};
    MarkChanged(x);
  }
  flush();
}

void AdamW::ClearGrad() {
  for (const Entry& entry : entries_) entry.parameter.ClearGrad();
}

void AdamW::set_learning_rate(double rate) {
  CheckOption("learning_rate", rate);
  options_.learning_rate = rate;
}

}  // namespace sheaf::nn
