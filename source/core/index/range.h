#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Throws unless all the integers are in [0, limit), naming an extreme one and its position.
void CheckRange(const char* operation, const char* role, const XTensor& integers, int64_t limit);

}  // namespace sheaf::detail
