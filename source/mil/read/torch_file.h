// Tensors from the files that PyTorch's torch.save writes.
#pragma once

#include <string>
#include <vector>

#include "sheaf/sheaf.h"

namespace sheaf::mil {

/// Those of the tensors or NumPy arrays `names` that the file's dictionary has, with its texts and
/// whole numbers as metadata. A lone array gets the first name.
TensorFile ReadTorchFile(const std::string& path, const std::vector<std::string>& names);

/// Whether the file holds the weights of layers, and none of `names`.
bool IsTorchModel(const std::string& path, const std::vector<std::string>& names);

}  // namespace sheaf::mil
