// What every job begins with: its circumstances, and the reading of its bags.
#pragma once

#include "sheaf/mil/data/origin.h"
#include "sheaf/mil/dataset.h"
#include "sheaf/mil/options.h"

namespace sheaf::mil {

struct Job {
  Notices& notices;
  std::optional<Device> device = {};   ///< By default the GPU, where that is quicker.
  std::optional<int64_t> memory = {};  ///< As in RunOptions.
  const Ranks& ranks = Alone();
  bool locates = false;     ///< Whether training has a use for the instances' coordinates.
  bool draws = false;       ///< As in Purpose.
  bool is_literal = false;  ///< As in Schema.
  /// Sees all the bags, before those that are of no use are dropped.
  std::function<void(const Cohort&)> on_read = {};
};

/// The notices of a job that a caller of the library runs. They refer to `run`.
Notices NoticesFor(const RunOptions& run);

/// Reads the bags that the `purpose` has a use for. All the job's ranks take part.
Cohort ReadFor(const Dataset& data, Purpose purpose, const Job& job);

}  // namespace sheaf::mil
