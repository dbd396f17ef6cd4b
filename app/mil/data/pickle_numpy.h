// NumPy's arrays, which a pickle holds within itself.
#pragma once

#include <sheaf/sheaf.h>

#include "mil/data/pickle.h"

namespace mil {

/// Undefined if the value is something else.
sheaf::XTensor NumPyArrayIn(const Pickle& pickle, const Pickle::Value& value, const Place& place);

}  // namespace mil
