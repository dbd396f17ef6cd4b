// What the user, or a trained model, says about nested data.
#pragma once

#include "sheaf/mil/data/schema.h"

namespace sheaf::mil {

struct TreeOptions {
  /// That of a trained model, which may be empty, or null.
  const TreeSchema* expected() const {
    return features.expected ? &features.expected->tree : nullptr;
  }

  const FeatureOptions& features;
  /// The sample's date, and then those of lists and records that call theirs otherwise; or `none`.
  std::vector<std::string> as_of = {};
  std::vector<std::string> ignored = {}, wanted = {}, coded = {};  ///< By name or path.
  std::vector<std::pair<std::string, std::string>> links = {};     ///< As in TreeSchema, but all.
};

}  // namespace sheaf::mil
