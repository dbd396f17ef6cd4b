#include "sheaf/autograd/custom.h"

#include <algorithm>
#include <set>

#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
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

/// A link has one result. So an operation's floats are joined in one vector, of a type that holds
/// them all, and are cut from it again by recorded operations.
class Joining {
 public:
  explicit Joining(const std::vector<XTensor>& results) {
    for (const XTensor& y : results) {
      parts_.push_back({y.shape(), y.dtype(), y.device()});
      floats_ += IsFloat(y.dtype()) ? 1 : 0;
    }
  }

  int64_t floats() const { return floats_; }
  int64_t size() const { return std::ssize(parts_); }

  static XTensor Join(std::vector<XTensor> results) {
    std::erase_if(results, [](const XTensor& y) { return !IsFloat(y.dtype()); });
    if (results.size() == 1) return results[0];
    DataType dtype = results[0].dtype();
    for (const XTensor& y : results) {
      if (y.dtype() != dtype && dtype != DataType::Float64)
        dtype = y.dtype() == DataType::Float64 ? y.dtype() : DataType::Float32;
    }
    const Device device = results[0].device();
    for (XTensor& y : results) y = To(Cast(View(y, {y.size()}), dtype), device);
    return Concatenate(results);
  }

  /// `results`, with the parts of `joined` in the places of the floats.
  std::vector<XTensor> Cut(const XTensor& joined, std::vector<XTensor> results = {}) const {
    results.resize(parts_.size());
    int64_t first = 0;
    for (size_t k = 0; k < parts_.size(); ++k) {
      const auto& [shape, dtype, device] = parts_[k];
      if (!IsFloat(dtype)) continue;
      results[k] =
          floats_ == 1
              ? joined
              : To(Cast(Reshape(Slice(joined, first, first + shape.size()), shape), dtype), device);
      first += shape.size();
    }
    return results;
  }

 private:
  struct Part {
    Shape shape;
    DataType dtype;
    Device device;
  };

  std::vector<Part> parts_;
  int64_t floats_ = 0;
};

/// A saved value depends on the inputs in a way that is not known, so its link refuses a gradient.
XTensor WithoutDerivative(const char* name, const XTensor& value, const XTensor& joined) {
  if (!IsFloat(value.dtype())) return value;
  const auto refuse = [name](const Step& /*step*/) -> XTensor {
    Fail(name, "its rule uses a saved value, so it has no second derivative; make that one of its ",
         "results, or Detach it if it is constant");
  };
  return Record(name, value, {joined}, {}, refuse, kRecorded);
}

/// The link saves the inputs, the joined floats, a place for each result, which is empty for those
/// floats, and the forward function's own values.
struct CustomRule {
  GradientCall CallFor(const Step& step) const {
    std::vector<XTensor> kept;
    for (const SavedTensor& saved : step.saved_tensors) {
      const XTensor& x = saved.tensor;
      kept.push_back(!x.defined() || IsTracked(x) ? x : Lend(name, x));
    }
    const auto joined = kept.begin() + inputs;
    const auto values = joined + 1 + joining.size();
    // Other inputs can be given the same gradient, so the rule gets a copy to do with as it likes.
    const std::vector<XTensor> grads = joining.Cut(Clone(step.grad));
    const std::vector<XTensor> results = joining.Cut(*joined, {joined + 1, values});
    GradientCall call{grads[0], step.input, {kept.begin(), joined}, results[0],
                      grads,    results,    {values, kept.end()}};
    for (XTensor& value : call.saved) value = WithoutDerivative(name, value, *joined);
    return call;
  }

  XTensor Run(const Step& step) const {
    const GradientCall call = CallFor(step);
    const RecordedRule named(IsRecording() ? name : nullptr);
    return gradient(call);
  }

  XTensor operator()(const Step& step) const {
    XTensor grad = Run(step);
    const XTensor& input = step.saved_tensors[step.input].tensor;
    if (!grad.defined() || grad.dtype() != input.dtype() || grad.device() != input.device()) {
      Fail(name, "the gradient of input ", step.input, " must be ", input.dtype(), " on ",
           input.device());
    }
    // The rule may write to the same memory when it is next called.
    return TensorState::IsSoleOwner(grad) && !IsTracked(grad) ? Lend(nullptr, grad) : Clone(grad);
  }

  const char* name;
  CustomOperation::Gradient gradient;
  int64_t inputs;
  Joining joining;
};

}  // namespace

CustomOperation::CustomOperation(const std::string& name, Forward forward, Gradient gradient) {
  GeneralForward general;
  if (forward) {
    general = [one = std::move(forward)](const std::vector<XTensor>& inputs) {
      return CustomResults{{one(inputs)}};
    };
  }
  Define(name, std::move(general), std::move(gradient));
}

void CustomOperation::Define(const std::string& name, GeneralForward forward, Gradient gradient) {
  if (!forward || !gradient) Fail(name, "a custom operation needs both of its functions");
  name_ = Lasting(name);
  forward_ = std::move(forward);
  gradient_ = std::move(gradient);
}

XTensor CustomOperation::operator()(const std::vector<XTensor>& inputs) const {
  const std::vector<XTensor> results = Results(inputs);
  if (results.size() > 1) Fail(name_, "it has ", results.size(), " results; get them with Results");
  return results[0];
}

std::vector<XTensor> CustomOperation::Results(const std::vector<XTensor>& inputs) const {
  const Profiled profiled(name_);
  std::vector<XTensor> given = inputs;
  for (XTensor& input : given) {
    CheckDefined(name_, input);
    if (IsTracked(input)) input = Lend(name_, input).set_requires_grad(true);
  }
  CustomResults made;
  {
    const NoGrad no_grad;
    const Watching unwatched(nullptr);
    made = forward_(given);
  }
  if (made.results.empty()) Fail(name_, "its forward function gave no result");
  for (std::vector<XTensor>* list : {&made.results, &made.saved}) {
    for (XTensor& y : *list) {
      if (!y.defined()) Fail(name_, "its forward function gave an undefined tensor");
      y = Lend(nullptr, y);
    }
  }
  const Joining joining(made.results);
  const TensorList::Held sources(inputs.begin(), inputs.end());
  if (joining.floats() == 0) return made.results;
  if (std::ranges::none_of(inputs, IsTracked)) {
    for (const XTensor& y : made.results) {
      if (watcher != nullptr) watcher(name_, y, TensorList(sources));
    }
    return made.results;
  }

  const XTensor joined = [&] {
    const Watching unwatched(nullptr);
    return Joining::Join(made.results);
  }();
  TensorList::Held saved = sources;
  saved.emplace_back(joined);
  for (const XTensor& y : made.results) saved.emplace_back(IsFloat(y.dtype()) ? Nothing() : y);
  saved.insert(saved.end(), made.saved.begin(), made.saved.end());
  return joining.Cut(Record(name_, joined, TensorList(sources), TensorList(saved),
                            CustomRule{name_, gradient_, std::ssize(inputs), joining}, kRecorded),
                     made.results);
}

}  // namespace sheaf
