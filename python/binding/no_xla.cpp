#include "xla.h"

namespace sheaf::python {

nanobind::dict XlaHandlers() { return {}; }

}  // namespace sheaf::python
