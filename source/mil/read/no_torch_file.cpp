#include "sheaf/mil/base/error.h"
#include "sheaf/mil/read/torch_file.h"

namespace sheaf::mil {

TensorFile ReadTorchFile(const std::string& path, const std::vector<std::string>& /*names*/) {
  Place{path}.Refuse(
      "Sheaf was built without libzip; install it and build again, or save the bags as "
      ".npy");
}

bool IsTorchModel(const std::string& /*path*/, const std::vector<std::string>& /*names*/) {
  return false;
}

}  // namespace sheaf::mil
