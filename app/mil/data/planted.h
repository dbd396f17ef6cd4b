// Generated bags of noise. A positive one has a few key instances, shifted in a fixed direction.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

struct PlantedData {
  Dataset data;
  std::vector<bool> is_key;  ///< For each row of the table.
};

PlantedData PlantBags(int64_t bags, sheaf::Generator& generator);

}  // namespace mil
