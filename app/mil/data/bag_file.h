// A file that holds one bag: .npy, .safetensors, .h5 or .pt.
#pragma once

#include <filesystem>

#include "mil/data/dataset.h"

namespace mil {

/// Whether the name ends as such a file's does, in any letter case. The first leaves out .pt.
bool IsBagFile(const std::filesystem::path& path);
bool IsTorchFile(const std::filesystem::path& path);

/// The matrix `features` or `feats`, with `coords` if the file has them. It may have no rows.
/// Any thread may call it.
Stored ReadBagFile(const std::string& path);

}  // namespace mil
