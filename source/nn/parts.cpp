// Registering the parts of a module, and replacing them.
#include <algorithm>
#include <utility>

#include "sheaf/nn/node.h"
#include "sheaf/tensor/fail.h"

namespace sheaf::nn {

using detail::Fail;

Module& Module::operator=(const Module& other) & { return *this = Module(other); }

// It can refuse to replace a part.
// NOLINTNEXTLINE(performance-noexcept-move-constructor,bugprone-exception-escape)
Module& Module::operator=(Module&& other) & {
  if (this == &other) return *this;
  const std::shared_ptr<Node> whole = place_ ? place_->whole.lock() : nullptr;
  const std::shared_ptr<Node> others = other.place_ ? other.place_->whole.lock() : nullptr;
  const bool follows_whole = whole && others && place_->successor.exchange(nullptr) == others.get();
  if (whole && !follows_whole && node_ != other.node_ && other.node_) {
    if (place_.use_count() > 1) {
      Fail("Module", "assigning would replace the part `", place_->name, "`, but a copy of it, or ",
           "of the module around it, would go on using the old one; if no copy is used again, ",
           "call ReplaceModule(part, other) on that module");
    }
    Reseat(other);
  } else if (!whole || follows_whole) {
    place_ = std::move(other.place_);
  }
  if (node_ && node_ != other.node_) {
    for (const Node::Member& member : node_->members) {
      if (const auto place = member.place.lock()) place->successor = other.node_.get();
    }
  }
  node_ = std::move(other.node_);
  return *this;
}

void Module::Link(const std::shared_ptr<Node>& whole, const std::string& name) const {
  if (node_ == whole || node_->Has([&](const auto& member) { return member.module == whole; }))
    Fail("Module", "`", name, "` would be a part of itself");
  const std::lock_guard lock(Node::structure);
  std::erase_if(node_->wholes, [](const auto& each) { return each.expired(); });
  node_->wholes.push_back(whole);
}

void Module::Adopt(const std::string& name, Module& module) {
  module.Link(node_, name);
  const auto place = std::make_shared<Place>(node_, name);
  node_->Add({.name = name, .module = module.node_, .place = place});
  module.place_ = place;
}

void Module::Reseat(const Module& successor) {
  const std::shared_ptr<Node> whole = place_->whole.lock();
  successor.Link(whole, place_->name);
  if (successor.node_ != node_) successor.set_training(whole->training);
  // Copies of the old handle keep the old place, which is then in no module.
  const auto place = std::make_shared<Place>(whole, place_->name);
  const std::lock_guard lock(Node::structure);
  Node::Member& member = *std::ranges::find(whole->members, place->name, &Node::Member::name);
  member.module = successor.node_;
  member.place = place;
  std::exchange(place_, place)->whole.reset();
}

void Module::Release(Module& part) const {
  if (!part.place_ ||
      !node_->Has([&](const auto& each) { return each.place.lock() == part.place_; }))
    Fail("ReplaceModule", "this is not a handle that RegisterModule gave for one of its parts");
  part.Reseat(part);
}

}  // namespace sheaf::nn
