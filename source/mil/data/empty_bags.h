// Bags that hold nothing to go by.
#pragma once

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// Says how many values are missing, and warns of the bags without rows or without values.
void NoteEmptyBags(const Cohort& data, Notices& notices);

}  // namespace sheaf::mil
