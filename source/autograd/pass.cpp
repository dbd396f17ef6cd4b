#include "sheaf/autograd/pass.h"

#include <algorithm>
#include <limits>

#include "sheaf/core/index/sparse.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/precision.h"

namespace sheaf::detail {
namespace {

const void* IdentityOf(const XLink::Input& to) {
  if (to.link) return to.link.get();
  return to.leaf.defined() ? &TensorState::Of(to.leaf) : nullptr;
}

}  // namespace

Links LinksBehind(const char* operation, const XTensor& root, const std::vector<XTensor>& ends) {
  const std::shared_ptr<XLink> last = SourceOf(operation, root).link;
  if (!last) return {};
  const auto inputs_of = [&](const XLink* link) -> std::span<const XLink::Input> {
    if (std::ranges::find(ends, link, &XTensor::link) != ends.end()) return {};
    return link->inputs();
  };
  // A link is ready once all the links that use its result have been placed.
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const XLink*, int64_t> users(&memory);
  for (std::vector<const XLink*> unseen = {last.get()}; !unseen.empty();) {
    const XLink* link = unseen.back();
    unseen.pop_back();
    for (const XLink::Input& input : inputs_of(link)) {
      if (input.link && users[input.link.get()]++ == 0) unseen.push_back(input.link.get());
    }
  }
  Links links;
  links.reserve(users.size() + 1);
  for (Links ready = {last}; !ready.empty();) {
    links.push_back(std::move(ready.back()));
    ready.pop_back();
    for (const XLink::Input& input : inputs_of(links.back().get())) {
      if (input.link && --users[input.link.get()] == 0) ready.push_back(input.link);
    }
  }
  return links;
}

void Accumulate(XTensor& total, XTensor part) {
  if (!total.defined()) {
    total = std::move(part);
  } else if (IsSparse(total) || IsSparse(part)) {
    total = AddSparse(total, part);
  } else if (TensorState::IsSoleOwner(total) && !IsRecording()) {
    total += part;
  } else {
    total = total + part;
  }
}

XTensor CallChecked(const XLink& link, const Step& step) {
  XTensor result = LinkAccess::RuleOf(link)(step);
  if (result.shape() != step.shape && !IsSparse(result)) {
    Fail("Backward", link.name(), " gave a gradient of shape ", result.shape(), " for input ",
         step.input, ", of shape ", step.shape);
  }
  return result;
}

Pass::Pass(const char* operation, const Links& links, const std::vector<XTensor>& asked)
    : operation_(operation), goes_everywhere_(asked.empty()) {
  for (const XTensor& x : asked) places_[IdentityOf(SourceOf(operation, x))].is_asked = true;
  links_.reserve(links.size());
  const auto is_needed = [&](const XLink::Input& input) { return Find(input) != nullptr; };
  for (auto at = links.rbegin(); at != links.rend(); ++at) {
    const auto& link = *at;
    LinkAccess::CheckKept(operation, *link);
    if (!goes_everywhere_ && std::ranges::none_of(link->inputs(), is_needed)) continue;
    LinkAccess::CheckUnchanged(operation, *link, LinkAccess::SavedBy(*link));
    places_.try_emplace(link.get());
    links_.push_back(link);
  }
}

Pass::Place* Pass::Find(const XLink::Input& to) {
  const void* const identity = IdentityOf(to);
  if (const auto found = places_.find(identity); found != places_.end()) return &found->second;
  if (!goes_everywhere_ || identity == nullptr) return nullptr;
  return &(places_[identity] = {to.leaf, {}});
}

XTensor& Pass::GradientOf(const XTensor& x) { return Find(SourceOf(operation_, x))->total; }

void Pass::Run(const XTensor& root, const XTensor& seed, bool keep_graph) {
  CheckAlike(operation_, root, seed);
  if (seed.shape() != root.shape())
    Fail(operation_, "the seed has shape ", seed.shape(), ", but the root has ", root.shape());
  // A watcher is shown each gradient under its link's name, and not the steps that compute it.
  const Watching unwatched(nullptr);
  // Each link knows the precision that it was recorded in.
  const MixedPrecision unmixed(DataType::Float32);
  if (Place* const first = Find(SourceOf(operation_, root)))
    first->total =
        !IsSparse(seed) && (IsRecording() || !seed.requires_grad()) ? seed : Detach(seed);
  for (auto at = links_.rbegin(); at != links_.rend(); ++at) {
    const auto& link = *at;
    Visit(link, unwatched.before());
    if (!keep_graph) LinkAccess::Free(*link);
  }
}

void Pass::Visit(const std::shared_ptr<XLink>& link, Watcher watch) {
  const Profiled profiled(link->name(), " gradient");
  Place& own = places_.at(link.get());
  const XTensor grad = own.is_asked ? own.total : std::move(own.total);
  const std::vector<XLink::Input>& inputs = link->inputs();
  unsigned wanted = 0;
  for (int i = 0; i < std::min<int64_t>(std::ssize(inputs), std::numeric_limits<unsigned>::digits);
       ++i)
    wanted |= Find(inputs[i]) ? 1U << i : 0;
  std::vector<XTensor> handed_on;
  std::vector<XTensor> shared;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    Place* const place = Find(inputs[i]);
    if (place == nullptr) continue;
    const Shape& shape = inputs[i].link ? inputs[i].link->shape() : inputs[i].leaf.shape();
    XTensor nothing;
    XTensor& earlier = IsRecording() || IsSparse(place->total) ? nothing : place->total;
    const Step step{grad, i, shape, LinkAccess::SavedBy(*link), earlier, handed_on, wanted};
    Accumulate(place->total,
               IsRecording() ? RecordedGradient(link, step, shared) : CallChecked(*link, step));
    if (watch != nullptr)
      watch("the gradient of " + std::string(link->name()), place->total, {grad});
  }
}

}  // namespace sheaf::detail
