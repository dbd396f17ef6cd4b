#pragma once

#include <nanobind/nanobind.h>

namespace sheaf::python {

/// Adds the schemas, the kernels and the fake kernels of PyTorch's operators.
void BindOperators(nanobind::module_& module);

}  // namespace sheaf::python
