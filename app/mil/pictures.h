// Heat maps as PNG files in a folder.
#pragma once

#include "sheaf/mil/report/heat_map.h"

namespace sheaf::mil {

/// Before any work: refuses a folder that cannot be made or written to, or a build without libpng.
void CheckHeatMapFolder(const std::string& folder);

/// Names each after its bag's file, in the same subfolder, and of several tasks after the task too.
void SaveHeatMaps(const std::string& folder, const Tasks& tasks, const std::vector<HeatMap>& maps);

}  // namespace sheaf::mil
