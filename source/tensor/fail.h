#pragma once

#include <sstream>
#include <string_view>

#include "sheaf/tensor/error.h"

namespace sheaf::detail {

/// Throws an Error that reads "operation: " and then the parts.
template <class Kind = Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(std::string_view operation,
                                                 const Parts&... parts) {
  std::ostringstream message;
  message.precision(10);
  ((message << operation << ": ") << ... << parts);
  throw Kind(message.str());
}

}  // namespace sheaf::detail
