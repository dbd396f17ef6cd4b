#include "sheaf/nn/use_check.h"

#include <algorithm>

#include "sheaf/nn/node.h"

namespace sheaf::nn {

using namespace detail;

namespace {

thread_local constinit const UseCheck* innermost = nullptr;

}  // namespace

UseCheck::UseCheck(const char* name, const Module& holder, const XTensor& input)
    : name_(name),
      holder_(holder),
      input_(input),
      outer_(std::exchange(innermost, this)),
      watching_(OfInputs),
      next_(watching_.before() == OfInputs ? outer_->next_ : watching_.before()) {}

UseCheck::~UseCheck() { innermost = outer_; }

/// Whether `has_it` holds for one of the modules that `node` is a part of, at any depth.
bool UseCheck::IsNear(const Module::Node& node, const auto& has_it) {
  return std::ranges::any_of(node.wholes, [&](const std::weak_ptr<Module::Node>& link) {
    const std::shared_ptr<Module::Node> whole = link.lock();
    return whole && (has_it(*whole) || IsNear(*whole, has_it));
  });
}

void UseCheck::Require(const auto& has_it) const {
  if (has_it(*holder_.node_)) return;
  const std::lock_guard lock(Module::Node::structure);
  if (IsNear(*holder_.node_, has_it)) return;
  Fail(name_, "a function uses a layer that is no part of this network, and so would not be ",
       "trained, saved or put in evaluation mode; use nn::Residual for x + layer(x), or else a ",
       "module of your own that calls RegisterModule for the layer");
}

void UseCheck::OfMode(const Module& module) {
  const auto is_it = [&](const auto& member) { return member.module == module.node_; };
  for (const UseCheck* check = innermost; check != nullptr; check = check->outer_)
    check->Require(
        [&](const auto& node) { return &node == module.node_.get() || node.Has(is_it); });
}

void UseCheck::OfInputs(std::string_view operation, const XTensor& result, TensorList inputs) {
  for (const XTensor& input : inputs) {
    if (!input.defined() || !TensorState::Of(input).is_parameter) continue;
    const auto is_same = [&](const XTensor& x) {
      return x.defined() && &TensorState::Of(x) == &TensorState::Of(input);
    };
    const auto is_it = [&](const auto& member) { return is_same(member.tensor); };
    for (const UseCheck* check = innermost; check != nullptr; check = check->outer_) {
      if (!is_same(check->input_))
        check->Require([&](const auto& node) { return node.Has(is_it); });
    }
  }
  if (innermost->next_ != nullptr) innermost->next_(operation, result, inputs);
}

}  // namespace sheaf::nn
