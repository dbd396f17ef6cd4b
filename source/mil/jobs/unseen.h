// Nested samples whose categories are not those that a model has learnt.
#pragma once

#include "sheaf/mil/model/pipeline.h"

namespace sheaf::mil {

/// Refuses a field of a few usual categories in which most rows have others, or warns of it if that
/// `is_allowed`. Rare categories, ids and text are expected to be new.
void CheckCategories(const Pipeline& model, const Cohort& data, bool is_allowed, Notices& notices);

}  // namespace sheaf::mil
