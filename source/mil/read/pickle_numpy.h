// NumPy's arrays, which a pickle holds within itself.
#pragma once

#include "sheaf/sheaf.h"

#include "sheaf/mil/read/pickle.h"

namespace sheaf::mil {

/// Undefined if the value is something else.
XTensor NumPyArrayIn(const Pickle& pickle, const Pickle::Value& value, const Place& place);

}  // namespace sheaf::mil
