#pragma once

#include <nanobind/nanobind.h>
#include <sheaf/operations.h>

namespace sheaf::python {

/// `arrays` have a `shape` and a `dtype`, or are None. Any size may be a compiler's symbol.
operations::Sketch SketchFrom(const operations::Operation& operation, const nanobind::dict& options,
                              nanobind::handle arrays, std::optional<std::vector<int>> axes,
                              nanobind::handle sizes, operations::Type default_float);

/// Adds the functions that describe operations and their results, and run none.
void BindTable(nanobind::module_& module);

}  // namespace sheaf::python
