// The outputs that follow a command's results: instances' scores, heat maps and the report's.
#pragma once

#include <exception>

#include "mil/commands.h"
#include "sheaf/mil/jobs/study.h"

namespace sheaf::mil {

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

using Show = std::function<void(const Pipeline&, const Explanation&)>;

/// Writes --instances, --heatmaps and --geojson. The last two, and `show` if there is one, take
/// each bag's first explanation. All the ranks among which the bags are dealt take part.
void WriteExplanations(const Arguments& arguments, const Cohort& data, const Workplace& workplace,
                       const Notices& notices, const std::vector<Explained>& jobs,
                       OptionalOutputs& outputs, const Show& show = {});

}  // namespace sheaf::mil
