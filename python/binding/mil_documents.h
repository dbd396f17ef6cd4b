// Python's dictionaries and Arrow's nested columns, as Sheaf::mil's documents.
#pragma once

#include <nanobind/nanobind.h>

namespace sheaf::python {

/// The classes Documents and Column of sheaf._mil.
void BindDocuments(nanobind::module_& module);

}  // namespace sheaf::python
