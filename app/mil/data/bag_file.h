// A file that holds one bag: .npy, .safetensors, .h5 or .pt.
#pragma once

#include <filesystem>

#include "mil/data/dataset.h"

namespace mil {

/// Whether the name ends as such a file's does, in any letter case.
bool IsBagFile(const std::filesystem::path& path);
bool IsTorchFile(const std::filesystem::path& path);

/// Whether a file that is no bag holds the weights of a network.
bool HoldsModel(const std::string& path);

/// The matrix `features` or `feats`, with `coords` if the file has them. It may have no rows, and a
/// vector is one row. Any thread may call it.
Stored ReadBagFile(const std::string& path);

}  // namespace mil
