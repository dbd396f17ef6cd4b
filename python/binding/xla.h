#pragma once

#include <nanobind/nanobind.h>

namespace sheaf::python {

/// For each of XLA's platforms, a capsule with the handler that performs a Job of any operation.
/// There are none in a build without JAX's headers.
nanobind::dict XlaHandlers();

}  // namespace sheaf::python
