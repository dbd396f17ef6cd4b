// A file that holds one bag: .npy, .safetensors or .h5.
#pragma once

#include <filesystem>

#include "mil/data/dataset.h"

namespace mil {

/// Whether the name ends as such a file's does, in any letter case.
bool IsBagFile(const std::filesystem::path& path);

/// The matrix `features` or `feats`, with `coords` if the file has them. It may have no rows.
Instances ReadBagFile(const std::string& path);

}  // namespace mil
