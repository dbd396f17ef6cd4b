#include "mil/input.h"

#include <unistd.h>

#include <iostream>

#include "mil/inspect.h"
#include "mil/output.h"
#include "mil/pictures.h"
#include "sheaf/mil/read/folder.h"
#include "sheaf/mil/read/nested.h"
#include "sheaf/mil/read/split_files.h"

namespace sheaf::mil {

std::optional<Device> DeviceOf(const Arguments& arguments) {
  if (arguments.device == "auto") return std::nullopt;
  return arguments.device == "cuda" ? arguments.ranks->Gpu() : Device::Cpu();
}

std::vector<std::string> InputsOf(const Arguments& arguments) {
  const std::string& folder = arguments.reading.bags;
  std::vector<std::string> inputs = BagFilesIn(folder.empty() ? arguments.file : folder);
  inputs.push_back(arguments.file == "-" ? PathOfDescriptor(STDIN_FILENO) : arguments.file);
  for (const std::string& path : SplitFilesIn(arguments.reading.splits)) inputs.push_back(path);
  for (const std::string& link : arguments.reading.link) inputs.push_back(FileOfLink(link));
  return inputs;
}

Job JobOf(const Arguments& arguments, Notices& notices) {
  const bool draws = !arguments.heatmaps.empty() || !arguments.geojson.empty();
  if (arguments.ranks->is_first()) {
    CheckHeatMapFolder(arguments.heatmaps);
    CheckGeoJsonFolder(arguments.geojson);
  }
  return {.notices = notices,
          .device = DeviceOf(arguments),
          .memory = arguments.memory,
          .ranks = *arguments.ranks,
          .locates = draws || !arguments.instances.empty() || !arguments.report.empty(),
          .draws = draws,
          .on_read = [&, draws](const Cohort& data) {
            std::cerr << Overview(data) << '\n';
            if (draws && data.coordinates == 0)
              Place{data.path}.Refuse(
                  arguments.heatmaps.empty() ? "--geojson" : "--heatmaps", " needs coordinates, ",
                  data.is_table()
                      ? "which a table gives as x and y, or with --x-column and --y-column"
                      : "which files of bags give as coords",
                  "; there are none");
          }};
}

}  // namespace sheaf::mil
