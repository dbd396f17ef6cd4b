// Bags that hold nothing to go by.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

/// Says how many values are missing, and warns of the bags without rows or without values.
void NoteEmptyBags(const Dataset& data, Notices& notices);

}  // namespace mil
