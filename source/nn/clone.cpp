// The deep copy of a module. Its tree is copied first, and then its class is copied as usual, while
// each handle that is copied is redirected to the new tree.
#include <map>
#include <set>

#include "sheaf/nn/node.h"
#include "sheaf/tensor/redirect.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

class ModuleCopy final : public Redirection {
 public:
  using Node = ModuleAccess::Node;
  using Place = ModuleAccess::Place;

  explicit ModuleCopy(const nn::Module& module) : root_(ModuleAccess::NodeOf(module)) {
    NodeFor(root_);
  }

  /// The one that is active on this thread, or null. There is no other kind of Redirection.
  static ModuleCopy* Active() { return static_cast<ModuleCopy*>(active); }

  void Redirect(XTensor& handle) override {
    const TensorState& state = TensorState::Of(handle);
    if (made_.contains(&state)) return;
    reached_.insert(&state);
    // What another network trains stays that network's, as do the results of recorded operations.
    if (tensors_.contains(&state) || !(state.is_parameter || state.link)) {
      const Activation paused(nullptr);
      handle = TensorFor(handle);
    }
  }

  void Redirect(std::shared_ptr<Node>& node, std::shared_ptr<Place>& place) const {
    const auto copy = nodes_.find(node.get());
    if (copy == nodes_.end()) return;
    node = copy->second;
    const auto found = places_.find(place);
    place = found == places_.end() ? nullptr : found->second;
  }

  void Redirect(std::shared_ptr<Generator>& generator) {
    reached_.insert(generator.get());
    const auto copy = generators_.find(generator.get());
    if (copy != generators_.end()) generator = copy->second;
  }

  /// Refuses a module that holds something of its own, but of which no handle was copied.
  void CheckReached(const Node& node, const std::string& prefix = "") const {
    for (const Node::Member& member : node.members) {
      if (member.module) CheckReached(*member.module, prefix + member.name + '.');
      if (member.generator && member.generator.use_count() > 1 &&
          !reached_.contains(member.generator.get())) {
        Fail("Clone", "the copy would share the generator `", prefix, member.name,
             "`; hold it as an nn::RegisteredGenerator, and hold its module by value");
      }
      // The tree has one handle, and so has `tensors_`.
      if (member.tensor.defined() && TensorState::HandlesOf(member.tensor) > 2 &&
          !reached_.contains(&TensorState::Of(member.tensor))) {
        Fail("Clone", "the copy would share `", prefix, member.name, "`; give Clone the module's ",
             "own class, and hold its parts by value, not through pointers or references");
      }
    }
  }

  const Node& root() const { return *root_; }

 private:
  XTensor TensorFor(const XTensor& x) {
    const TensorState& state = TensorState::Of(x);
    auto& [original, copy] = tensors_[&state];
    if (copy.defined()) return copy;
    original = x;
    copy = CopyTo(x, x.device());
    TensorState::Of(copy).is_parameter = state.is_parameter;
    TensorState::Of(copy).requires_grad = state.requires_grad;
    made_.insert(&TensorState::Of(copy));
    return copy;
  }

  std::shared_ptr<Node> NodeFor(const std::shared_ptr<Node>& node) {
    std::shared_ptr<Node>& copy = nodes_[node.get()];
    if (copy) return copy;
    copy = std::make_shared<Node>();
    copy->names = node->names;
    copy->label = node->label;
    copy->training = node->training.load();
    for (Node::Member member : node->members) {
      if (member.tensor.defined()) member.tensor = TensorFor(member.tensor);
      if (member.generator) {
        std::shared_ptr<Generator>& generator = generators_[member.generator.get()];
        member.generator = generator = std::make_shared<Generator>(*member.generator);
      }
      if (member.module) {
        member.module = NodeFor(member.module);
        member.module->wholes.push_back(copy);
      }
      if (const std::shared_ptr<Place> place = member.place.lock())
        member.place = places_[place] = std::make_shared<Place>(copy, member.name);
      copy->members.push_back(std::move(member));
    }
    return copy;
  }

  std::shared_ptr<Node> root_;
  /// The original is held, so that its address is not used again.
  std::map<const TensorState*, std::pair<XTensor, XTensor>> tensors_;
  std::map<const Generator*, std::shared_ptr<Generator>> generators_;
  std::map<const Node*, std::shared_ptr<Node>> nodes_;
  std::map<std::shared_ptr<Place>, std::shared_ptr<Place>> places_;
  std::set<const void*> made_, reached_;
};

void CopyModule(const nn::Module& module, const std::function<void()>& copy, bool has_code) {
  const Profiled profiled("Clone");
  const Redirection::Activation paused(nullptr);
  ModuleCopy copies(module);
  const Redirection::Activation redirecting(&copies);
  copy();
  if (copies.failure) std::rethrow_exception(copies.failure);
  if (has_code) copies.CheckReached(copies.root());
}

}  // namespace sheaf::detail

namespace sheaf::nn {

Module::Module(const Module& other) : node_(other.node_), place_(other.place_) {
  if (const auto* const copies = detail::ModuleCopy::Active()) copies->Redirect(node_, place_);
}

RegisteredGenerator::RegisteredGenerator(const RegisteredGenerator& other) : shared_ptr(other) {
  if (auto* const copies = detail::ModuleCopy::Active()) copies->Redirect(*this);
}

}  // namespace sheaf::nn
