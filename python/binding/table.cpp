#include "table.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "errors.h"
#include "options.h"

namespace sheaf::python {
namespace {

using namespace operations;

/// The fields of sheaf._table.Operation.
nb::dict Described(const Operation& operation) {
  constexpr std::array kAutocasts = {"", "widens", "follows"};
  nb::list arrays;
  nb::dict options;
  for (const Parameter& array : operation.arrays) arrays.append(array.name);
  for (const Option* option : operation.options)
    options[nb::cast(option->name)] = ToPython(option->preset);
  nb::dict fields;
  fields["name"] = operation.name;
  fields["arrays"] = nb::tuple(arrays);
  fields["differentiable"] = operation.Differentiable();
  fields["options"] = options;
  fields["results"] = nb::tuple(nb::cast(operation.results));
  fields["autocast"] = kAutocasts.at(static_cast<size_t>(operation.autocast));
  fields["is_linear"] = operation.is_linear;
  fields["keeps_shape"] = operation.keeps_shape;
  return fields;
}

/// The outputs' shapes and types, and whether the gradient reads the first.
nb::tuple Outlines(std::string_view name, const nb::dict& options, nb::handle arrays,
                   std::optional<std::vector<int>> axes, nb::handle sizes, Places saves,
                   nb::handle default_float) {
  const Sketch sketch = SketchFrom(OperationNamed(name), options, arrays, std::move(axes), sizes,
                                   KnownType(default_float));
  nb::list outlines;
  for (const Outline& outline : OutputsOf(sketch, saves))
    outlines.append(nb::make_tuple(ToPython(outline.shape), NameOf(outline.type)));
  return nb::make_tuple(outlines, StashingOf(sketch, saves).reads_result);
}

}  // namespace

Sketch SketchFrom(const Operation& operation, const nb::dict& options, nb::handle arrays,
                  std::optional<std::vector<int>> axes, nb::handle sizes, Type default_float) {
  Sketch sketch{&operation, OptionsFrom(operation, options, true), std::move(axes)};
  sketch.default_float = default_float;
  for (size_t i = 0; i < nb::len(sizes); i += 3)
    sketch.bags.push_back(
        {LengthFrom(sizes[i]), LengthFrom(sizes[i + 1]), LengthFrom(sizes[i + 2])});
  for (const nb::handle array : arrays) {
    std::optional<Outline>& outline = sketch.arrays.emplace_back();
    if (array.is_none()) continue;
    outline = {{}, KnownType(array.attr("dtype"))};
    const nb::object shape = array.attr("shape");
    for (const nb::handle length : shape) outline->shape.push_back(LengthFrom(length));
  }
  return sketch;
}

void BindTable(nb::module_& module) {
  using namespace nb::literals;
  module.attr("tables") = nb::tuple(nb::cast(kTables));
  module.def("operations", [] {
    nb::list all;
    for (const Operation& operation : Operations()) all.append(Described(operation));
    return all;
  });
  module.def("normalized", [](std::string_view name, const nb::dict& options) {
    return Normalized(OperationNamed(name), options);
  });
  module.def("outlines", Outlines, "name"_a, "options"_a, "arrays"_a, "axes"_a.none(), "sizes"_a,
             "saves"_a, "default_float"_a);
}

}  // namespace sheaf::python
