// Arrays from HDF5 files.
#pragma once

#include <sheaf/sheaf.h>

#include <string>
#include <vector>

namespace mil {

/// Those of the arrays `names` that the file has at its top. Only one thread may call it at a time.
sheaf::NamedTensors ReadHdf5(const std::string& path, const std::vector<std::string>& names);

}  // namespace mil
