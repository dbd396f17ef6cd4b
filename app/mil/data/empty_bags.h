// Bags that hold nothing to go by.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

/// A warning of the bags without rows, and one of those without values.
void NoteEmptyBags(const Dataset& data, Notices& notices);

}  // namespace mil
