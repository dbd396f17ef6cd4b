// NumPy's .npy files.
#pragma once

#include <filesystem>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// Writes `x`, from any device, and replaces the file in one step. NumPy has no BFloat16.
void SaveNpy(const std::filesystem::path& path, const XTensor& x);

/// Reads an array of either order onto the CPU. Narrower and unsigned integers are widened.
XTensor LoadNpy(const std::filesystem::path& path);

}  // namespace sheaf
