// A file that holds one bag: .npy, .safetensors, .h5 or .pt.
#pragma once

#include <filesystem>

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// Whether the name ends as such a file's does, in any letter case.
bool IsBagFile(const std::filesystem::path& path);
bool IsTorchFile(const std::filesystem::path& path);

/// Whether a file that is no bag holds the weights of a network.
bool HoldsModel(const std::string& path);

/// The matrix `features` or `feats`, with `coords` if it `locates` them. It may have no rows, and a
/// vector is one row. Any thread may call it.
Stored ReadBagFile(const std::string& path, bool locates = true);

}  // namespace sheaf::mil
