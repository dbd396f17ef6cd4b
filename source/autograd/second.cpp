// Recording a link's gradient, in each of the forms of tensor/record.h.
#include "sheaf/autograd/pass.h"
#include "sheaf/core/copy/copy.h"
#include "sheaf/core/shape/shape.h"

namespace sheaf::detail {
namespace {

constexpr const char* kGradients = "Gradients";

Step WithSaved(const Step& step, const std::vector<SavedTensor>& saved, bool asks_second) {
  return {step.grad,    step.input,     step.shape,  saved,
          step.earlier, step.handed_on, step.wanted, asks_second};
}

/// What the link saved, with the edges that it had.
std::vector<SavedTensor> Relinked(const std::shared_ptr<XLink>& link) {
  std::vector<SavedTensor> all = LinkAccess::SavedBy(*link);
  for (auto& [tensor, version, source] : all) {
    if (source == SavedTensor::kConstant) continue;
    tensor = LinkAccess::StandIn(
        tensor, source == SavedTensor::kResult ? XLink::Input{link, {}} : link->inputs()[source]);
  }
  return all;
}

/// The gradient of a linear operation is linear too, with the two rules swapped.
XTensor Swapped(const XLink& link, const Step& step, const XTensor& values) {
  if (!IsTracked(step.grad)) return values;
  TensorList::Held saved;
  for (const SavedTensor& each : step.saved_tensors) saved.emplace_back(each.tensor);
  const auto rule = [inner = LinkAccess::RuleOf(link), input = step.input](Step next) {
    next.input = input;
    next.asks_second = !next.asks_second;
    return inner(next);
  };
  LinkAccess::Attach("Gradient", values, {step.grad}, TensorList(saved), rule, Form::Adjoint);
  return values;
}

/// The gradients of the wanted inputs, by a pass through the link's decomposition.
std::vector<XTensor> ThroughDecomposition(const XLink& link, const Step& step) {
  std::vector<SavedTensor> arguments = LinkAccess::ArgumentsOf(link);
  LinkAccess::CheckUnchanged(kGradients, link, arguments);
  std::vector<XTensor> all(arguments.size());
  std::vector<XTensor> wanted;
  for (size_t i = 0; i < std::min(all.size(), link.inputs().size()); ++i) {
    const XLink::Input& input = link.inputs()[i];
    XTensor& x = arguments[i].tensor;
    if (!input.link && !input.leaf.defined()) continue;
    if (!x.defined())
      x = input.link
              ? Filled(input.link->shape(), LinkAccess::TypeOf(*input.link), step.grad.device())
              : ZerosLike(input.leaf, input.leaf.shape());
    all[i] = x = LinkAccess::StandIn(x, input);
    if (step.wanted >> i & 1) wanted.push_back(x);
  }
  const XTensor y =
      Reshape(LinkAccess::RuleOf(link)(WithSaved(step, arguments, true)), link.shape());
  std::vector<XTensor> ends = all;
  std::erase_if(ends, std::not_fn(&XTensor::defined));
  Pass pass(kGradients, LinksBehind(kGradients, y, ends), wanted);
  pass.Run(y, step.grad, true);
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = step.wanted >> i & 1 ? pass.GradientOf(all[i]) : XTensor();
  return all;
}

}  // namespace

XTensor RecordedGradient(const std::shared_ptr<XLink>& link, const Step& step,
                         std::vector<XTensor>& shared) {
  const Form form = LinkAccess::FormOf(*link);
  if (form == Form::Recorded) return CallChecked(*link, WithSaved(step, Relinked(link), false));
  XTensor values;
  {
    const NoGrad no_grad;
    // With this handle, the rule cannot take the gradient for its own.
    const XTensor held = step.grad;  // NOLINT(performance-unnecessary-copy-initialization)
    values = Detach(CallChecked(*link, step));
  }
  if (form == Form::Adjoint) return Swapped(*link, step, values);
  if (form == Form::Decomposition && shared.empty()) shared = ThroughDecomposition(*link, step);
  const XTensor slow = form == Form::Decomposition
                           ? shared[step.input]
                           : CallChecked(*link, WithSaved(step, Relinked(link), true));
  return LinkAccess::StandIn(values, SourceOf(kGradients, slow));
}

}  // namespace sheaf::detail
