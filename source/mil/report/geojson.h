// Instances' scores as objects that QuPath lays over a slide.
#pragma once

#include <ostream>

#include "sheaf/mil/report/slide.h"

namespace sheaf::mil {

/// A square detection for each instance, with each task's score and the attention as measurements,
/// in the colour of the first task's heat map. A file's coordinates are its top left corner, and a
/// table's are its centre.
void WriteGeoJson(std::ostream& out, const Cohort& data, const Pipeline& model,
                  const Explanation& explanation, const Slide& slide);

}  // namespace sheaf::mil
