// How an operation records its link, and how the backward pass uses it.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include "sheaf/tensor/state.h"
#include "sheaf/tensor/xlink.h"

namespace sheaf::detail {

/// A braced list of tensors that copies no handle. Undefined tensors keep their place in it.
struct TensorList : std::span<const std::reference_wrapper<const XTensor>> {
  using Held = std::vector<std::reference_wrapper<const XTensor>>;

  TensorList(std::initializer_list<std::reference_wrapper<const XTensor>> list)
      : span(list.begin(), list.size()) {}
  explicit TensorList(const Held& list) : span(list) {}
};

/// What a gradient rule is given. It is called once for each input that needs a gradient.
struct Step {
  /// The input's gradient so far, if there is one that may be changed in place. A rule that takes
  /// it must include it in what it returns.
  XTensor TakeEarlier() const {
    return earlier.defined() && TensorState::IsSoleOwner(earlier) ? std::exchange(earlier, {})
                                                                  : XTensor();
  }

  const XTensor& grad;  ///< The gradient of the result.
  int input;            ///< Which input's gradient is wanted.
  const Shape& shape;   ///< That input's shape.
  const std::vector<SavedTensor>& saved_tensors;
  XTensor& earlier;
  /// What the call for one input leaves for those after it; empty at first.
  std::vector<XTensor>& handed_on;
};

/// Whether an operation on `x` is to be recorded on this thread.
bool IsTracked(const XTensor& x);

/// Where the gradient of `x` goes. Refuses a result that has been changed since it was computed.
XLink::Input SourceOf(const char* operation, const XTensor& x);

struct LinkAccess {
  static void Attach(const char* name, const XTensor& result, TensorList inputs, TensorList saved,
                     GradientRule rule);
  /// Throws unless the link still has its rule, and its saved tensors are unchanged.
  static void CheckUsable(const XLink& link);
  static XTensor Gradient(const XLink& link, const XTensor& grad, int input, XTensor& earlier,
                          std::vector<XTensor>& handed_on);
  static void Free(XLink& link);
};

/// Is shown each result of this thread's operations, or null.
using Watcher = void (*)(std::string_view operation, const XTensor& result, TensorList inputs);
inline thread_local constinit Watcher watcher = nullptr;

/// Sets this thread's Watcher for a scope.
class Watching {
 public:
  explicit Watching(Watcher next) : before_(std::exchange(watcher, next)) {}
  ~Watching() { watcher = before_; }
  Watching(const Watching&) = delete;
  Watching& operator=(const Watching&) = delete;

  Watcher before() const { return before_; }

 private:
  Watcher before_;
};

/// A tensor that a link saved, as a parameter of its rule.
using Saved = const XTensor&;

/// Calls `rule` with the step and as many of the saved tensors as it has parameters for.
template <class Rule, class... Tensors>
XTensor CallRule(const Rule& rule, const Step& step, const Tensors&... saved) {
  if constexpr (std::is_invocable_v<Rule, Step, Tensors...>) {
    return rule(step, saved...);
  } else {
    return CallRule(rule, step, saved..., step.saved_tensors.at(sizeof...(saved)).tensor);
  }
}

/// Gives `result` a link if any input is tracked, and returns it. The rule is called as
/// `rule(step, saved...)`.
template <class Rule>
XTensor Record(const char* name, XTensor result, TensorList inputs, TensorList saved, Rule rule) {
  if (watcher != nullptr) watcher(name, result, inputs);
  for (const XTensor& input : inputs) {
    if (!IsTracked(input)) continue;
    LinkAccess::Attach(name, result, inputs, saved,
                       [rule = std::move(rule)](const Step& step) { return CallRule(rule, step); });
    break;
  }
  return result;
}

}  // namespace sheaf::detail
