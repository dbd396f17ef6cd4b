#include "sheaf/tensor/xlink.h"

#include <algorithm>
#include <utility>

#include "sheaf/tensor/record.h"

namespace sheaf {
namespace {

thread_local bool recording = true;

/// While a link is being destroyed, the links that its death sets free wait here, so that a chain
/// of any length is destroyed in a loop.
thread_local std::vector<std::shared_ptr<XLink>>* doomed = nullptr;

/// Without its link, or a result that is saved by its own link would never be freed.
detail::SavedTensor Keep(const XTensor& x, int source) {
  if (!x.defined()) return {};
  return {Detach(x), detail::TensorState::Of(x).storage->version(), source};
}

int PlaceOf(const XTensor& x, detail::TensorList inputs, const XTensor& result) {
  const auto is_x = [&](const XTensor& y) {
    return x.defined() && y.defined() && &detail::TensorState::Of(x) == &detail::TensorState::Of(y);
  };
  const auto found = std::ranges::find_if(inputs, is_x);
  if (found != inputs.end()) return static_cast<int>(found - inputs.begin());
  return is_x(result) ? detail::SavedTensor::kResult : detail::SavedTensor::kConstant;
}

}  // namespace

NoGrad::NoGrad() : was_recording_(std::exchange(recording, false)) {}
NoGrad::~NoGrad() { recording = was_recording_; }

EnableGrad::EnableGrad() : was_recording_(std::exchange(recording, true)) {}
EnableGrad::~EnableGrad() { recording = was_recording_; }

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

bool IsRecording() { return recording; }
Recording::Recording(bool is_on) : was_on_(std::exchange(recording, is_on)) {}
Recording::~Recording() { recording = was_on_; }

bool IsTracked(const XTensor& x) {
  return x.defined() && TensorState::Of(x).requires_grad && recording;
}

void ProfileRecord(const char* name, const XTensor& result, TensorList inputs) {
  ProfileResult(name, std::ranges::any_of(inputs, [&](const XTensor& x) {
                  return x.defined() &&
                         TensorState::Of(x).storage == TensorState::Of(result).storage;
                }));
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
                        TensorList saved, GradientRule rule, Form form,
                        const Arguments& arguments) {
  auto link = std::make_shared<XLink>(LinkAccess{});
  TensorState& state = TensorState::Of(result);
  link->name_ = name;
  link->shape_ = state.shape;
  link->dtype_ = state.dtype;
  link->rule_ = std::move(rule);
  link->form_ = form;
  link->inputs_.reserve(inputs.size());
  for (const XTensor& input : inputs) link->inputs_.push_back(SourceOf(name, input));
  link->saved_.reserve(saved.size());
  for (const XTensor& x : saved) link->saved_.push_back(Keep(x, PlaceOf(x, inputs, result)));
  for (int i = 0; i < std::ssize(arguments) && arguments[i]; ++i)
    link->arguments_.push_back(Keep(*arguments[i], i));
  state.link = std::move(link);
  state.linked_version = state.storage->version();
  state.requires_grad = true;
}

XTensor LinkAccess::StandIn(const XTensor& values, const XLink::Input& source) {
  XTensor x = Detach(values);
  if (!source.link && !source.leaf.defined()) return x;
  Attach("Saved", x, {}, {}, PassOn, Form::Recorded);
  TensorState::Of(x).link->inputs_ = {source};
  return x;
}

void LinkAccess::CheckKept(const char* operation, const XLink& link) {
  if (link.rule_) return;
  Fail(operation, "an earlier pass freed the link of ", link.name_,
       "; give that pass {.keep_graph = true}");
}

void LinkAccess::CheckUnchanged(const char* operation, const XLink& link,
                                const std::vector<SavedTensor>& saved) {
  for (const auto& [tensor, version, source] : saved) {
    if (tensor.defined() && TensorState::Of(tensor).storage->version() != version) {
      Fail(operation, "a tensor of shape ", tensor.shape(), " that ", link.name_,
           " saved was changed in place");
    }
  }
}

void LinkAccess::Free(XLink& link) {
  link.rule_ = nullptr;
  link.saved_.clear();
  link.arguments_.clear();
  link.inputs_.clear();
}

}  // namespace detail
}  // namespace sheaf
