// Arrays from HDF5 files.
#pragma once

#include <string>
#include <vector>

#include "sheaf/sheaf.h"

namespace sheaf::mil {

/// Those of the arrays `names` that the file has at its top, and those of the `attributes` that one
/// of them or else the file has as a text or a number. Only one thread may call it at a time.
TensorFile ReadHdf5(const std::string& path, const std::vector<std::string>& names,
                    const std::vector<std::string>& attributes);

}  // namespace sheaf::mil
