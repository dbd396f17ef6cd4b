// Calls on arrays of several types, or on integers, whose result is a float.
#pragma once

#include "call.h"

namespace sheaf::python {

/// Evaluates the call in floats that lose nothing of its arrays, and rounds once, to `call.dtype`.
Tensors Promoted(Call call, Tensors arrays);

}  // namespace sheaf::python
