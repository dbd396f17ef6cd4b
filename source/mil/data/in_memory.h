// Bags that the caller holds in tensors.
#pragma once

#include "sheaf/mil/data/origin.h"
#include "sheaf/mil/dataset.h"

namespace sheaf::mil {

/// Gives their trees to bags that have all else.
using AddTrees = std::function<void(Cohort&, const FeatureOptions&, Notices&)>;

/// The instances of all the bags, on the CPU: a matrix for each bag, or else the fields of a table.
struct HeldRows {
  int64_t bags() const { return fields.empty() ? std::ssize(matrices) : std::ssize(members); }
  /// It is 0 if no bag has a row or a field to show it.
  int64_t width() const;

  std::vector<XTensor> matrices = {};
  std::vector<Field> fields = {};
  std::vector<Indices> members = {};  ///< Each bag's rows of the fields.
  AddTrees add_trees = {};            ///< With it, the matrices may all be empty.
};

/// The sizes of the arguments must agree.
std::shared_ptr<const Origin> InMemory(HeldRows rows, std::vector<Label> labels,
                                       DatasetOptions options);

}  // namespace sheaf::mil
