#pragma once

#include <string>

namespace sheaf {

/// A few lines for people: the version, the vector instructions and BLAS kernel in use, and the
/// GPUs.
std::string About();

}  // namespace sheaf
