// Heat maps as PNG and GeoJSON files in folders.
#pragma once

#include "sheaf/mil/model/predict.h"

namespace sheaf::mil {

// Before any work, these refuse a folder that cannot be made or written to, or a build without
// libpng. An empty name is that of a folder that was not asked for.

void CheckHeatMapFolder(const std::string& folder);
void CheckGeoJsonFolder(const std::string& folder);

// Each file is named after its bag's file, in the same subfolder, or after a table's bag. Of
// several tasks, a picture is named after its task too.

void SaveHeatMaps(const std::string& folder, const Cohort& data, const Pipeline& model,
                  const Explanation& explanation);
void SaveGeoJson(const std::string& folder, const Cohort& data, const Pipeline& model,
                 const Explanation& explanation);
void SaveColourBars(const std::string& folder, const Tasks& tasks);

}  // namespace sheaf::mil
