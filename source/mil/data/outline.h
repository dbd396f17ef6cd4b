// A cohort's schema, drawn as a tree.
#pragma once

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// A line for each field, record and list, with its kind and a word on its values.
std::string OutlineOf(const Cohort& data);

}  // namespace sheaf::mil
