// How an operation records its link, and how the backward pass uses it.
#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <span>
#include <type_traits>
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
  unsigned wanted;           ///< A bit for each of the first inputs, if the rule is called for it.
  bool asks_second = false;  ///< The call is for the link's second form.
};

/// Whether this thread records operations. In a rule, that is so if the gradient is recorded.
bool IsRecording();

/// Turns recording on or off for a scope.
class Recording {
 public:
  explicit Recording(bool is_on);
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

 private:
  bool was_on_;
};

/// Whether an operation on `x` is to be recorded on this thread.
bool IsTracked(const XTensor& x);

/// Where the gradient of `x` goes. Refuses a result that has been changed since it was computed.
XLink::Input SourceOf(const char* operation, const XTensor& x);

/// What a decomposition is given: a tensor for each of the first inputs, or null.
using Arguments = std::array<const XTensor*, 5>;

struct LinkAccess {
  static void Attach(const char* name, const XTensor& result, TensorList inputs, TensorList saved,
                     GradientRule rule, Form form, const Arguments& arguments = {});
  /// `values` as a new tensor, whose gradient goes to `source`.
  static XTensor StandIn(const XTensor& values, const XLink::Input& source);
  /// Throws unless the link still has its rule.
  static void CheckKept(const char* operation, const XLink& link);
  static void CheckUnchanged(const char* operation, const XLink& link,
                             const std::vector<SavedTensor>& saved);
  static void Free(XLink& link);

  static const GradientRule& RuleOf(const XLink& link) { return link.rule_; }
  static DataType TypeOf(const XLink& link) { return link.dtype_; }
  static Form FormOf(const XLink& link) { return link.form_; }
  static const std::vector<SavedTensor>& SavedBy(const XLink& link) { return link.saved_; }
  static const std::vector<SavedTensor>& ArgumentsOf(const XLink& link) { return link.arguments_; }
};

/// The custom operation whose rule this thread is recording, or null.
inline thread_local constinit const char* recorded_rule = nullptr;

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

/// Calls `function` with what is given, and then as many saved tensors as it has parameters for.
template <class Function, class... Given>
XTensor CallWithSaved(const Function& function, std::span<const SavedTensor> saved,
                      const Given&... given) {
  if constexpr (std::is_invocable_v<Function, Given...>) {
    return function(given...);
  } else {
    return CallWithSaved(function, saved.subspan(1), given..., saved.front().tensor);
  }
}

template <class Rule>
XTensor CallRule(const Rule& rule, const Step& step) {
  return CallWithSaved(rule, step.saved_tensors, step);
}

/// Every link says how its gradient is recorded, with one of the five below. A saved tensor that is
/// an input or the result then has its edge again; any other is a constant.
template <class Rule>
struct Second {
  Form form;
  Rule rule = {};
  Arguments arguments = {};
};

/// The rule is made of recorded operations, at least while IsRecording.
inline constexpr Second<std::nullptr_t> kRecorded{Form::Recorded};

/// The operation is linear, at least piecewise. `rule` is it with the saved choices: from a
/// `step.grad` of the input's shape, it makes a tensor of the result's, `step.shape`.
template <class Rule>
Second<Rule> Adjoint(Rule rule) {
  return {Form::Adjoint, std::move(rule)};
}

/// The same, where that is the gradient's own rule.
inline constexpr Second<std::nullptr_t> kSelfAdjoint{Form::Adjoint};

/// `rule` gives the gradient with recorded operations. The values are still the first rule's.
template <class Rule>
Second<Rule> ComposedGradient(Rule rule) {
  return {Form::ComposedGradient, std::move(rule)};
}

/// `function(arguments...)` is the operation made of simpler recorded ones, up to a constant and in
/// any shape. For an input that it is linear in, the argument may be Nothing(), and is then zeros.
/// The gradient's values are still the rule's.
template <class Function>
auto Decomposition(TensorList arguments, Function function) {
  auto rule = [function = std::move(function)](const Step& step) {
    return CallWithSaved(function, step.saved_tensors);
  };
  Second<decltype(rule)> second{Form::Decomposition, std::move(rule)};
  for (size_t i = 0; i < arguments.size(); ++i) second.arguments.at(i) = &arguments[i].get();
  return second;
}

/// Tells this thread's profiler of an operation's result.
void ProfileRecord(const char* name, const XTensor& result, TensorList inputs);

/// Gives `result` a link if any input is tracked, and returns it. The rule is called as
/// `rule(step, saved...)`.
template <class Rule, class Other>
XTensor Record(const char* name, XTensor result, TensorList inputs, TensorList saved, Rule rule,
               Second<Other> second) {
  if (profiler != nullptr) ProfileRecord(name, result, inputs);
  if (watcher != nullptr) watcher(name, result, inputs);
  for (const XTensor& input : inputs) {
    if (!IsTracked(input)) continue;
    auto both = [rules = std::pair(std::move(rule), std::move(second.rule))](const Step& step) {
      if constexpr (!std::is_null_pointer_v<Other>) {
        if (step.asks_second) return CallRule(rules.second, step);
      }
      return CallRule(rules.first, step);
    };
    LinkAccess::Attach(name, result, inputs, saved, std::move(both), second.form, second.arguments);
    break;
  }
  return result;
}

/// The rule of an operation that changes no element.
inline XTensor PassOn(const Step& step) { return step.grad; }

}  // namespace sheaf::detail
