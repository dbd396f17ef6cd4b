#include "sheaf/autograd/custom.h"

#include <set>

#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/locks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// Links can outlive their operation, so each name is kept for good.
const char* Lasting(const std::string& name) {
  static auto* const names = new std::set<std::string>;
  const std::lock_guard lock(TableLock(names));
  return names->insert(name).first->c_str();
}

/// A handle through which `name` can read `x`, but not update it. A null name ends the loan.
XTensor Lend(const char* name, const XTensor& x) {
  XTensor view = Detach(x);
  TensorState::Of(view).lent_to = name;
  return view;
}

/// Names the rule that this thread records, for a scope.
struct RecordedRule {
  explicit RecordedRule(const char* name) : before(std::exchange(recorded_rule, name)) {}
  ~RecordedRule() { recorded_rule = before; }
  RecordedRule(const RecordedRule&) = delete;
  RecordedRule& operator=(const RecordedRule&) = delete;

  const char* before;
};

XTensor RunRule(const char* name, const CustomOperation::Gradient& rule, const Step& step) {
  // Other inputs can be given the same gradient, so the rule gets a copy to do with as it likes.
  GradientCall call{Clone(step.grad), step.input, {}, {}};
  for (const SavedTensor& saved : step.saved_tensors)
    call.inputs.push_back(IsTracked(saved.tensor) ? saved.tensor : Lend(name, saved.tensor));
  call.result = call.inputs.back();
  call.inputs.pop_back();
  const RecordedRule named(IsRecording() ? name : nullptr);
  return rule(call);
}

}  // namespace

CustomOperation::CustomOperation(const std::string& name, Forward forward, Gradient gradient)
    : name_(Lasting(name)), forward_(std::move(forward)), gradient_(std::move(gradient)) {
  if (!forward_ || !gradient_) Fail(name, "a custom operation needs both of its functions");
}

XTensor CustomOperation::operator()(const std::vector<XTensor>& inputs) const {
  std::vector<XTensor> given = inputs;
  for (XTensor& input : given) {
    CheckDefined(name_, input);
    if (IsTracked(input)) input = Lend(name_, input).set_requires_grad(true);
  }
  XTensor y;
  {
    const NoGrad no_grad;
    const Watching unwatched(nullptr);
    y = forward_(given);
  }
  if (!y.defined()) Fail(name_, "its forward function gave an undefined tensor");
  y = Lend(nullptr, y);
  if (!IsFloat(y.dtype())) return y;

  const TensorList::Held sources(inputs.begin(), inputs.end());
  TensorList::Held saved = sources;
  saved.emplace_back(y);
  return Record(
      name_, y, TensorList(sources), TensorList(saved),
      [name = name_, gradient = gradient_](const Step& step) {
        XTensor grad = RunRule(name, gradient, step);
        const XTensor& input = step.saved_tensors[step.input].tensor;
        if (!grad.defined() || grad.dtype() != input.dtype() || grad.device() != input.device()) {
          Fail(name, "the gradient of input ", step.input, " must be ", input.dtype(), " on ",
               input.device());
        }
        // The rule may write to the same memory when it is next called.
        return TensorState::IsSoleOwner(grad) && !IsTracked(grad) ? Lend(nullptr, grad)
                                                                  : Clone(grad);
      },
      kRecorded);
}

}  // namespace sheaf
