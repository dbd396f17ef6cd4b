// Tensors from the files that PyTorch's torch.save writes.
#pragma once

#include <sheaf/sheaf.h>

#include <string>
#include <vector>

namespace mil {

/// Those of the tensors `names` that the file's dictionary has. A lone tensor gets the first name.
sheaf::NamedTensors ReadTorchFile(const std::string& path, const std::vector<std::string>& names);

}  // namespace mil
