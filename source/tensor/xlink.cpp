#include "sheaf/tensor/xlink.h"

#include <utility>

#include "sheaf/tensor/record.h"

namespace sheaf {
namespace {

thread_local bool recording = true;

/// While a link is being destroyed, the links that its death sets free wait here, so that a chain
/// of any length is destroyed in a loop.
thread_local std::vector<std::shared_ptr<XLink>>* doomed = nullptr;

}  // namespace

NoGrad::NoGrad() : was_recording_(std::exchange(recording, false)) {}
NoGrad::~NoGrad() { recording = was_recording_; }

XLink::~XLink() {
  std::vector<std::shared_ptr<XLink>> waiting;
  for (Input& input : inputs_) {
    if (input.link) (doomed ? *doomed : waiting).push_back(std::move(input.link));
  }
  if (doomed != nullptr) return;
  doomed = &waiting;
  while (!waiting.empty()) {
    const std::shared_ptr<XLink> next = std::move(waiting.back());
    waiting.pop_back();
  }
  doomed = nullptr;
}

namespace detail {

const XTensor& Nothing() {
  static const auto* const nothing = new XTensor;
  return *nothing;
}

bool IsTracked(const XTensor& x) {
  return x.defined() && TensorState::Of(x).requires_grad && recording;
}

XLink::Input SourceOf(const char* operation, const XTensor& x) {
  if (!x.defined() || !x.requires_grad()) return {};
  const TensorState& state = TensorState::Of(x);
  if (!state.link) return {nullptr, x};
  if (state.linked_version != state.storage->version()) {
    Fail(operation, "the result of ", state.link->name(), ", of shape ", state.shape,
         ", was changed in place, so its gradient is unknown");
  }
  return {state.link, {}};
}

void LinkAccess::Attach(const char* name, const XTensor& result, TensorList inputs,
                        TensorList saved, GradientRule rule) {
  auto link = std::make_shared<XLink>(LinkAccess{});
  TensorState& state = TensorState::Of(result);
  link->name_ = name;
  link->shape_ = state.shape;
  link->rule_ = std::move(rule);
  link->inputs_.reserve(inputs.size());
  for (const XTensor& input : inputs) link->inputs_.push_back(SourceOf(name, input));
  link->saved_.reserve(saved.size());
  for (const XTensor& tensor : saved) {
    // Saved without its link, or a result that is saved by its own link would never be freed.
    link->saved_.push_back(
        tensor.defined() ? SavedTensor{Detach(tensor), TensorState::Of(tensor).storage->version()}
                         : SavedTensor{});
  }
  state.link = std::move(link);
  state.linked_version = state.storage->version();
  state.requires_grad = true;
}

void LinkAccess::CheckUsable(const XLink& link) {
  if (!link.rule_) {
    Fail("Backward", "an earlier pass freed the link of ", link.name_,
         "; give that pass {.keep_graph = true}");
  }
  for (const auto& [tensor, version] : link.saved_) {
    if (tensor.defined() && TensorState::Of(tensor).storage->version() != version) {
      Fail("Backward", "a tensor of shape ", tensor.shape(), " that ", link.name_,
           " saved was changed in place");
    }
  }
}

XTensor LinkAccess::Gradient(const XLink& link, const XTensor& grad, int input, XTensor& earlier,
                             std::vector<XTensor>& handed_on) {
  const XLink::Input& source = link.inputs_[input];
  const Shape& shape = source.link ? source.link->shape_ : source.leaf.shape();
  XTensor result = link.rule_({grad, input, shape, link.saved_, earlier, handed_on});
  if (result.shape() != shape) {
    Fail("Backward", link.name_, " gave a gradient of shape ", result.shape(), " for input ", input,
         ", of shape ", shape);
  }
  return result;
}

void LinkAccess::Free(XLink& link) {
  link.rule_ = nullptr;
  link.saved_.clear();
  link.inputs_.clear();
}

}  // namespace detail
}  // namespace sheaf
