#include "sheaf/autograd/xnet.h"

#include "sheaf/autograd/pass.h"
#include "sheaf/core/copy/copy.h"
#include "sheaf/core/index/sparse.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/tensor/checks.h"

namespace sheaf {

using namespace detail;

namespace {

const XTensor& CheckedRoot(const char* name, const XTensor& root) {
  CheckDefined(name, root);
  if (!root.requires_grad()) {
    Fail(name,
         "the root does not require a gradient: none of its inputs does, or it was "
         "computed under NoGrad. A gradient is a constant, unless it is from Gradients with "
         "create_graph");
  }
  return root;  // NOLINT(bugprone-return-const-ref-from-parameter): for the length of the call.
}

XTensor SeedOfOne(const char* name, const XTensor& root) {
  if (root.size() != 1)
    Fail(name, "a root of shape ", root.shape(), " needs a seed, as it is not one number");
  XTensor one = Ones(root.shape(), root.device(), root.dtype());
  TensorState::Of(one).is_one = true;
  return one;
}

void CheckUnmoved(const char* name, const XTensor& leaf, const XTensor& grad) {
  if (grad.device() != leaf.device() || grad.dtype() != leaf.dtype())
    Fail(name, "a parameter of shape ", leaf.shape(), " was moved or cast after it was used");
}

}  // namespace

XNet::XNet(const XTensor& root)
    : root_(root), links_(LinksBehind("Backward", CheckedRoot("Backward", root))) {}

void XNet::Backward(const XTensor& seed, const BackwardOptions& options) const {
  const NoGrad no_grad;
  Pass pass("Backward", links_);
  pass.Run(root_, seed, options.keep_graph);
  const Profiled profiled("Backward");
  for (auto& [identity, place] : pass.places()) {
    auto& [leaf, grad, is_asked] = place;
    if (!leaf.defined()) continue;
    CheckUnmoved("Backward", leaf, grad);
    // Users change gradients in place, so no two may share memory.
    if (leaf.grad().defined()) Accumulate(grad, leaf.grad());
    if (!TensorState::IsSoleOwner(grad))
      grad = WithSparseRows(CopyTo(grad, grad.device()), TensorState::Of(grad).sparse_rows);
  }
  for (auto& [identity, place] : pass.places()) {
    if (place.leaf.defined()) TensorState::Of(place.leaf).grad = std::move(place.total);
  }
}

void Backward(const XTensor& root, const BackwardOptions& options) {
  const XNet net(root);
  net.Backward(SeedOfOne("Backward", root), options);
}

void Backward(const XTensor& root, const XTensor& seed, const BackwardOptions& options) {
  XNet(root).Backward(seed, options);
}

std::vector<XTensor> Gradients(const XTensor& root, const std::vector<XTensor>& inputs,
                               const GradientsOptions& options) {
  constexpr const char* kName = "Gradients";
  const Links links = LinksBehind(kName, CheckedRoot(kName, root));
  if (inputs.empty()) Fail(kName, "there are no inputs");
  for (size_t i = 0; i < inputs.size(); ++i) {
    CheckDefined(kName, inputs[i]);
    if (!inputs[i].requires_grad()) Fail(kName, "input ", i, " does not require a gradient");
  }
  const Recording recording(options.create_graph);
  Pass pass(kName, links, inputs);
  pass.Run(root, options.seed.defined() ? options.seed : SeedOfOne(kName, root),
           options.keep_graph || options.create_graph);
  const Profiled profiled(kName);
  std::vector<XTensor> gradients;
  for (const XTensor& x : inputs) {
    XTensor& found = pass.GradientOf(x);
    found = Densified(found, x.shape());
    XTensor grad = !found.defined()                  ? ZerosLike(x, x.shape())
                   : TensorState::IsSoleOwner(found) ? found
                                                     : Clone(found);
    CheckUnmoved(kName, x, grad);
    // A constant gradient has a gradient too, of zeros.
    const auto flat = [](const Step& step) { return ZerosLike(step.grad, step.shape); };
    gradients.push_back(grad.requires_grad() ? grad
                                             : Record(kName, grad, {x}, {}, flat, kRecorded));
  }
  return gradients;
}

}  // namespace sheaf
