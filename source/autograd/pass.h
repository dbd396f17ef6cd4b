// The backward pass.
#pragma once

#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "sheaf/tensor/record.h"

namespace sheaf::detail {

using Links = std::vector<std::shared_ptr<XLink>>;

/// The links behind `root`; each comes before those that made its inputs. It lists the links of
/// `ends`, but none that is only behind them.
Links LinksBehind(const char* operation, const XTensor& root,
                  const std::vector<XTensor>& ends = {});

/// Carries gradients back through links. They are recorded if the thread IsRecording.
class Pass {
 public:
  /// Where a gradient adds up: at a leaf, or at the result of a link.
  struct Place {
    XTensor leaf, total;
    bool is_asked = false;
  };
  using Places = std::pmr::unordered_map<const void*, Place>;

  /// Goes only where it must to reach `asked`, or if that is empty everywhere.
  Pass(const char* operation, const Links& links, const std::vector<XTensor>& asked = {});

  void Run(const XTensor& root, const XTensor& seed, bool keep_graph);

  /// The gradient of one of those asked for; undefined if the root does not depend on it.
  XTensor& GradientOf(const XTensor& x);
  Places& places() { return places_; }

 private:
  Place* Find(const XLink::Input& to);
  void Visit(const std::shared_ptr<XLink>& link, Watcher watch);

  const char* operation_;
  bool goes_everywhere_;
  std::pmr::monotonic_buffer_resource memory_;
  Places places_{&memory_};
  Links links_;
};

/// Rules pass gradients on without copying them, so one is changed only if nothing else can see it.
void Accumulate(XTensor& total, XTensor part);

/// Calls a link's rule, and checks the shape of what it gives.
XTensor CallChecked(const XLink& link, const Step& step);

/// The same gradient, recorded by the link's second form. `shared` is empty for the first input.
XTensor RecordedGradient(const std::shared_ptr<XLink>& link, const Step& step,
                         std::vector<XTensor>& shared);

}  // namespace sheaf::detail
