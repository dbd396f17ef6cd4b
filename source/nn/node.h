// What the handles of one module share.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <sstream>

#include "sheaf/nn/module.h"
#include "sheaf/tensor/fail.h"

namespace sheaf::nn {

struct Module::Node {
  /// What is printed of it.
  struct Label {
    const char* signature = "";  ///< Of its class, if a handle of that has been registered.
    std::string kind;            ///< Stands in for a class that is not known.
    std::string settings;
  };

  /// A tensor, a generator, a module or, with none of them, a function.
  struct Member {
    std::string name;
    XTensor tensor = {};
    bool is_parameter = false;
    std::shared_ptr<Generator> generator = {};
    std::shared_ptr<Node> module = {};
    std::weak_ptr<Place> place = {};
  };

  void Add(Member member);

  /// The members at every depth, under their dotted names.
  std::vector<Member> All() const;

  /// Whether `matches` holds for a member at any depth.
  bool Has(const auto& matches) const {
    for (const Member& member : members) {
      if (matches(member) || (member.module && member.module->Has(matches))) return true;
    }
    return false;
  }

  /// Gives each tensor and gradient other memory, once all of that has been found.
  void Convert(const std::function<XTensor(const XTensor&)>& convert) const;

  /// Held to change `members` or `wholes`, and to follow `wholes`: networks that belong to
  /// different threads can share a part.
  static inline std::mutex structure;

  Label label;
  std::vector<Member> members;
  std::set<std::string> names;              ///< Each with a dot at its end.
  std::vector<std::weak_ptr<Node>> wholes;  ///< The modules that this one was made a part of.
  std::atomic<bool> training = true;
};

/// Where a part is registered. The handle that RegisterModule returns and its copies share this.
struct Module::Place {
  std::weak_ptr<Node> whole;
  std::string name;
  /// A handle of the whole has just been given this module. So the class around it is being
  /// assigned, and the handles of its parts come next.
  std::atomic<const Node*> successor = nullptr;
};

}  // namespace sheaf::nn

namespace sheaf::detail {

struct ModuleAccess {
  using Node = nn::Module::Node;
  using Place = nn::Module::Place;

  static const std::shared_ptr<Node>& NodeOf(const nn::Module& module) {
    if (!module.node_) Fail("Module", "this one has been moved from");
    return module.node_;
  }
};

/// Says how a new layer is printed: as `kind(settings, its tensors)`.
template <class... Parts>
void Describe(const nn::Module& layer, const char* kind, const Parts&... settings) {
  std::ostringstream text;
  ((void)(text << settings), ...);
  ModuleAccess::NodeOf(layer)->label = {.kind = kind, .settings = text.str()};
}

}  // namespace sheaf::detail
