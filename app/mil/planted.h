// Generated bags of noise. A positive one has a few key instances, shifted in a fixed direction.
#pragma once

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

struct PlantedData {
  Cohort data;
  std::vector<bool> is_key;  ///< For each row of the table.
};

PlantedData PlantBags(int64_t bags, Generator& generator);

}  // namespace sheaf::mil
