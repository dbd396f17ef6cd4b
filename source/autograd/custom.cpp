#include "sheaf/autograd/custom.h"

#include <mutex>
#include <set>

#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// Links can outlive their operation, so each name is kept for good.
const char* Lasting(const std::string& name) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return names->insert(name).first->c_str();
}

}  // namespace

CustomOperation::CustomOperation(const std::string& name, Forward forward, Gradient gradient)
    : name_(Lasting(name)), forward_(std::move(forward)), gradient_(std::move(gradient)) {
  if (!forward_ || !gradient_) Fail(name, "a custom operation needs both of its functions");
}

XTensor CustomOperation::operator()(const std::vector<XTensor>& inputs) const {
  for (const XTensor& input : inputs) CheckDefined(name_, input);
  XTensor y;
  {
    const NoGrad no_grad;
    const Watching unwatched(nullptr);
    y = forward_(inputs);
  }
  if (!y.defined()) Fail(name_, "its forward function gave an undefined tensor");
  y = Detach(y);
  if (!IsFloat(y.dtype())) return y;

  const TensorList::Held sources(inputs.begin(), inputs.end());
  TensorList::Held saved = sources;
  saved.emplace_back(y);
  return Record(
      name_, y, TensorList(sources), TensorList(saved),
      [name = name_, gradient = gradient_](const Step& step) {
        GradientCall call{step.grad, step.input, {}, step.saved_tensors.back().tensor};
        for (size_t i = 0; i + 1 < step.saved_tensors.size(); ++i)
          call.inputs.push_back(step.saved(i));
        XTensor grad = gradient(call);
        const XTensor& input = step.saved(step.input);
        if (!grad.defined() || grad.dtype() != input.dtype() || grad.device() != input.device()) {
          Fail(name, "the gradient of input ", step.input, " must be ", input.dtype(), " on ",
               input.device());
        }
        return grad;
      });
}

}  // namespace sheaf
