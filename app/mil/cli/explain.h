// The outputs that follow a command's results: instances' scores, heat maps and the report's.
#pragma once

#include <exception>

#include "mil/cli/commands.h"

namespace mil {

/// Outputs of which each is written even if another fails.
class OptionalOutputs {
 public:
  /// Returns whether `write` succeeded.
  bool Try(const std::function<void()>& write);

  /// Throws the first failure.
  void Finish() const;

 private:
  std::exception_ptr failure_;
};

/// Bags for a model to explain. In a cross-validation they are those of a fold.
struct Explained {
  const Model* model;
  Indices bags;
  int64_t repeat = 0;
  std::optional<std::string> fold = {};
};

using Show = std::function<void(const Model&, const Explanation&)>;

/// Writes --instances and --heatmaps. The heat maps, and `show` if there is one, take each bag's
/// first explanation. All the ranks among which the bags are dealt take part.
void WriteExplanations(const Arguments& arguments, const Dataset& data,
                       const std::vector<Explained>& jobs, OptionalOutputs& outputs,
                       const Show& show = {});

}  // namespace mil
