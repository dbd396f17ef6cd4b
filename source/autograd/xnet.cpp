#include "sheaf/autograd/xnet.h"

#include <memory_resource>
#include <unordered_map>

#include "sheaf/autograd/gradients.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// Rules pass gradients on without copying them, so one is changed only if nothing else can see it.
void Accumulate(XTensor& total, XTensor part) {
  if (!total.defined()) {
    total = std::move(part);
  } else if (TensorState::IsSoleOwner(total)) {
    total += part;
  } else {
    total = total + part;
  }
}

}  // namespace

XNet::XNet(const XTensor& root) : root_(root) {
  CheckDefined("Backward", root);
  if (!root.requires_grad()) {
    Fail("Backward",
         "the root does not require a gradient: none of its inputs does, or it was "
         "computed under NoGrad");
  }
  const std::shared_ptr<XLink> last = SourceOf("Backward", root).link;
  if (!last) return;
  // A link is ready once all the links that use its result have been placed.
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const XLink*, int64_t> users(&memory);
  for (std::vector<const XLink*> unseen = {last.get()}; !unseen.empty();) {
    const XLink* link = unseen.back();
    unseen.pop_back();
    for (const XLink::Input& input : link->inputs()) {
      if (input.link && users[input.link.get()]++ == 0) unseen.push_back(input.link.get());
    }
  }
  links_.reserve(users.size() + 1);
  for (std::vector<std::shared_ptr<XLink>> ready = {last}; !ready.empty();) {
    links_.push_back(std::move(ready.back()));
    ready.pop_back();
    for (const XLink::Input& input : links_.back()->inputs()) {
      if (input.link && --users[input.link.get()] == 0) ready.push_back(input.link);
    }
  }
}

std::vector<std::pair<XTensor, XTensor>> detail::LeafGradients(const XTensor& root, const XNet& net,
                                                               const XTensor& seed,
                                                               bool keep_graph) {
  CheckAlike("Backward", root, seed);
  if (seed.shape() != root.shape()) {
    Fail("Backward", "the seed has shape ", seed.shape(), ", but the root has ", root.shape());
  }
  for (const auto& link : net.links()) LinkAccess::CheckUsable(*link);
  const NoGrad no_grad;
  // A watcher is shown each gradient under its link's name, and not the steps that compute it.
  const Watching unwatched(nullptr);
  std::vector<std::pair<XTensor, XTensor>> leaves;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const TensorState*, size_t> leaf_numbers(&memory);
  std::pmr::unordered_map<const XLink*, XTensor> pending(&memory);
  const auto total_of = [&](const XLink::Input& to) -> XTensor& {
    if (to.link) return pending[to.link.get()];
    const auto [entry, is_new] = leaf_numbers.try_emplace(&TensorState::Of(to.leaf), leaves.size());
    if (is_new) leaves.emplace_back(to.leaf, XTensor());
    return leaves[entry->second].second;
  };
  total_of(SourceOf("Backward", root)) = Detach(seed);
  for (const auto& link : net.links()) {
    const XTensor grad = std::move(pending[link.get()]);
    std::vector<XTensor> handed_on;
    for (int i = 0; i < std::ssize(link->inputs()); ++i) {
      const XLink::Input& input = link->inputs()[i];
      if (!input.link && !input.leaf.defined()) continue;
      XTensor& total = total_of(input);
      Accumulate(total, LinkAccess::Gradient(*link, grad, i, total, handed_on));
      if (const Watcher watch = unwatched.before()) {
        watch("the gradient of " + std::string(link->name()), total, {grad});
      }
    }
    if (!keep_graph) LinkAccess::Free(*link);
  }
  return leaves;
}

void XNet::Backward(const XTensor& seed, const BackwardOptions& options) const {
  auto leaves = LeafGradients(root_, *this, seed, options.keep_graph);
  for (auto& [leaf, grad] : leaves) {
    if (grad.device() != leaf.device() || grad.dtype() != leaf.dtype()) {
      Fail("Backward", "a parameter of shape ", leaf.shape(),
           " was moved or cast after it was used");
    }
    // Users change gradients in place, so no two may share memory.
    if (leaf.grad().defined()) Accumulate(grad, leaf.grad());
    if (!TensorState::IsSoleOwner(grad)) grad = CopyTo(grad, grad.device());
  }
  for (auto& [leaf, grad] : leaves) TensorState::Of(leaf).grad = std::move(grad);
}

void Backward(const XTensor& root, const BackwardOptions& options) {
  const XNet net(root);
  if (root.size() != 1) {
    Fail("Backward", "a root of shape ", root.shape(), " needs a seed, as it is not one number");
  }
  net.Backward(Ones(root.shape(), root.device(), root.dtype()), options);
}

void Backward(const XTensor& root, const XTensor& seed, const BackwardOptions& options) {
  XNet(root).Backward(seed, options);
}

}  // namespace sheaf
