#pragma once

#include <stdexcept>

namespace sheaf {

/// What Sheaf throws; the message names the operation and the values that it got.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace sheaf
