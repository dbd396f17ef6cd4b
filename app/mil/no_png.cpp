#include <stdexcept>

#include "mil/png.h"

namespace sheaf::mil {

bool CanWritePng() { return false; }

std::string Png(int /*width*/, int /*height*/, std::span<const uint8_t> /*pixels*/,
                std::span<const uint8_t> /*palette*/) {
  throw std::logic_error("this sheaf-mil was built without libpng");
}

}  // namespace sheaf::mil
