#include "sheaf/mil/read/json.h"

namespace sheaf::mil {

Branch ReadJson(const std::string& path, std::string& /*text*/,
                const std::vector<std::string>& /*skipped*/) {
  Place{path}.Refuse(
      "Sheaf was built without simdjson; install it and build again, or give the data as linked "
      "tables");
}

}  // namespace sheaf::mil
