#pragma once

#include "sheaf/core/group/group.h"

namespace sheaf::detail {

/// GroupBy of a vector of integers that is not empty.
GroupByResult GroupIds(const XTensor& ids);

}  // namespace sheaf::detail
