#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sheaf/tensor/xlink.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The options of a backward pass, given by name.
struct BackwardOptions {
  /// Keeps the links and what they saved, so that another pass can go through them.
  bool keep_graph = false;
};

/// The graph behind a tensor: its links, in the order in which the backward pass visits them.
class XNet {
 public:
  /// Collects the links behind `root`, which must require a gradient.
  explicit XNet(const XTensor& root);

  /// The links; each comes before those that made its inputs.
  const std::vector<std::shared_ptr<XLink>>& links() const { return links_; }

  /// Adds to each leaf's gradient, where `seed` is the root's. If it throws, no leaf has changed.
  void Backward(const XTensor& seed, const BackwardOptions& options = {}) const;

  /// The graph in Graphviz's DOT language, with each operation's name and shape. Draw it before
  /// Backward frees the links.
  std::string ToDot() const;

 private:
  XTensor root_;
  std::vector<std::shared_ptr<XLink>> links_;
};

/// Adds the gradient of `root`, which has one element, to each leaf behind it.
void Backward(const XTensor& root, const BackwardOptions& options = {});

/// The same for a root of any shape, whose own gradient is `seed`.
void Backward(const XTensor& root, const XTensor& seed, const BackwardOptions& options = {});

/// The options of Gradients, given by name.
struct GradientsOptions {
  /// Records the gradients, so that they have gradients of their own. It keeps the graph too.
  bool create_graph = false;
  /// Keeps the links and what they saved, so that another pass can go through them.
  bool keep_graph = false;
  /// The root's own gradient; needed unless the root has one element.
  XTensor seed = {};
};

/// The gradient of `root` for each of `inputs`, which are leaves or results that require one. It
/// is zeros for an input that the root was not computed from. No `grad()` is changed.
[[nodiscard]] std::vector<XTensor> Gradients(const XTensor& root,
                                             const std::vector<XTensor>& inputs,
                                             const GradientsOptions& options = {});

}  // namespace sheaf
