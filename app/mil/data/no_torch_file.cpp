#include "mil/data/error.h"
#include "mil/data/torch_file.h"

namespace mil {

sheaf::TensorFile ReadTorchFile(const std::string& path,
                                const std::vector<std::string>& /*names*/) {
  Place{path}.Refuse(
      "this sheaf-mil was built without libzip; install it and build again, or save the bags as "
      ".npy");
}

bool IsTorchModel(const std::string& /*path*/, const std::vector<std::string>& /*names*/) {
  return false;
}

}  // namespace mil
