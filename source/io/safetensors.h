// Named tensors in safetensors files. A save replaces its file in one step, so a
// full disk or a kill leaves the old one whole.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// UTF-8 text of your own, kept in a file's header.
using Metadata = std::map<std::string, std::string>;

/// What a safetensors file holds.
struct TensorFile {
  NamedTensors tensors;  ///< On the CPU. Narrower and unsigned integers are widened.
  Metadata metadata;     ///< Empty if the file has none.
};

/// Writes tensors from any devices.
void SaveTensors(const std::filesystem::path& path, const NamedTensors& tensors,
                 const Metadata& metadata = {});

/// Reads a whole file.
TensorFile LoadTensors(const std::filesystem::path& path);

}  // namespace sheaf
