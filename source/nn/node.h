// What the handles of one module share.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>

#include "sheaf/nn/module.h"

namespace sheaf::nn {

struct Module::Node {
  /// A tensor, a generator or a module.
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
