// The module sheaf._core; sheaf/_core.pyi has its signatures.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bags.h"
#include "errors.h"
#include "library.h"
#include "operators.h"
#include "options.h"
#include "table.h"
#include "xla.h"

namespace sheaf::python {
namespace {

using namespace operations;

/// `over` is None, a sequence of axes, or a list of the bags and maybe the bags of the keys.
Invocation InvocationFrom(const Library& library, std::string_view name, const nb::dict& options,
                          const Borrowed& arrays, nb::handle over) {
  const Operation& operation = OperationNamed(name);
  Invocation invocation{&operation, OptionsFrom(operation, options)};
  if (arrays.StartsWithIntegers()) invocation.default_float = library.DefaultFloat();
  if (over.is_none()) return invocation;
  if (PyList_Check(over.ptr()) && nb::len(over) > 0 && nb::isinstance<Segments>(over[0])) {
    invocation.over = nb::cast<Segments>(over[0]);
    if (nb::len(over) > 1) invocation.key_bags = nb::cast<Segments>(over[1]);
  } else if (std::vector<int> axes; !nb::try_cast(over, axes)) {
    Refuse("over", "cannot be ", nb::repr(over).c_str());
  } else {
    invocation.over = axes.size() == 1 ? AnyOver(axes[0]) : AnyOver(Dims(std::move(axes)));
  }
  return invocation;
}

nb::list Run(const Library& library, std::string_view name, const nb::dict& options,
             nb::handle over, nb::handle arrays) {
  const Borrowed in(library, arrays);
  const Invocation invocation = InvocationFrom(library, name, options, in, over);
  return Answer(library, in.device(), [&] { return Evaluate(invocation, in.Wrapped()); });
}

nb::tuple RunWithTape(const Library& library, std::string_view name, const nb::dict& options,
                      nb::handle over, Places wanted, nb::handle arrays) {
  const Borrowed in(library, arrays);
  const Invocation invocation = InvocationFrom(library, name, options, in, over);
  std::optional<Tape> tape;
  const nb::list results = Answer(library, in.device(), [&] {
    Arrays made;
    tape.emplace(invocation, in.Wrapped(), wanted, made);
    return made;
  });
  return nb::make_tuple(results, std::move(*tape));
}

/// `arrays` are the call's, and then the seed. It gives a gradient or None for each of the former,
/// or nothing if they have moved.
nb::list Replay(const Library& library, const Tape& tape, nb::handle arrays) {
  const Borrowed in(library, arrays);
  return Answer(library, in.device(), [&] {
    const Arrays given = in.Wrapped();
    if (!tape.Fits(given)) return Arrays();
    const Arrays gradients = tape.Gradients(given.back());
    Arrays each(given.size() - 1);
    for (size_t i = 0, next = 0; i < each.size(); ++i) {
      if (tape.wanted() >> i & 1) each[i] = gradients.at(next++);
    }
    return each;
  });
}

/// The arrays are the target, which must be dense, its elements and their keys.
void ScatterInto(const Library& library, std::string_view reduce, int dim, nb::handle arrays) {
  const Borrowed in(library, arrays);
  const CallScope scope(library, in.device());
  const Arrays given = in.Wrapped();
  ScatterInPlace(given.at(0).bits, given.at(1).bits, IntegersOf(given.at(2)), dim,
                 OperationNamed(reduce).reduction.value());
}

/// The places of PyTorch's tensors that require a gradient.
Places Wanted(nb::handle arrays) {
  static const nb::handle requires_grad = PyUnicode_InternFromString("requires_grad");
  Places wanted = 0;
  for (int place = 0; const nb::handle array : arrays)
    wanted |= Places{!array.is_none() && array.attr(requires_grad).is(Py_True)} << place++;
  return wanted;
}

/// Whether lists and tuples hold an instance of `type`, as deep as an array's axes can go.
bool Holds(nb::handle value, nb::handle type, int depth) {
  PyObject* const object = value.ptr();
  if (PyFloat_CheckExact(object) || PyLong_CheckExact(object)) return false;
  if (!PyList_Check(object) && !PyTuple_Check(object))
    return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(type.ptr()));
  for (Py_ssize_t i = 0; depth > 0 && i < PySequence_Fast_GET_SIZE(object); ++i) {
    if (Holds(PySequence_Fast_GET_ITEM(object, i), type, depth - 1)) return true;
  }
  return false;
}

void EmptyCaches() {
  EmptyCache(Device::Cpu());
  for (const Device gpu : HostedGpus()) EmptyCache(gpu);
}

}  // namespace
}  // namespace sheaf::python

NB_MODULE(_core, module) {
  using namespace sheaf;
  using namespace sheaf::python;
  using namespace nb::literals;

  TranslateErrors();
  // PyTorch keeps some objects until after Python has ended.
  nb::set_leak_warnings(false);
  nb::class_<Tape>(module, "Tape").def_prop_ro("reads_results", &Tape::reads_results);
  nb::class_<Library> library(module, "Library");
  library.def(nb::init<nb::handle>(), "torch"_a)
      .def(nb::init<bool, bool>(), nb::kw_only(), "is_numpy"_a = false, "is_narrow"_a = false)
      .def_rw("always_makes_outputs", &Library::always_makes_outputs)
      .def("run", Run, "name"_a, "options"_a, "over"_a.none(), "arrays"_a)
      .def("record", RunWithTape, "name"_a, "options"_a, "over"_a.none(), "wanted"_a, "arrays"_a)
      .def("scatter_in_place", ScatterInto)
      .def("stream",
           [](const Library& self, int gpu) {
             return reinterpret_cast<uintptr_t>(self.StreamOf(Device::Cuda(gpu)));
           })
      .def("replay", Replay);
  BindBags(module, library);
  BindTable(module);
  BindOperators(module);
  module.def("wanted", Wanted);
  module.def("xla_handlers", XlaHandlers);
  module.attr("version") = SHEAF_VERSION;
  module.def("about", About);
  module.def(
      "holds",
      [](nb::handle value, const nb::type_object& type) {
        return Holds(value, type, Shape::kMaxOrder);
      },
      "value"_a.none(), "type"_a);
  module.def("set_thread_count", ChooseThreadCount);
  module.def("thread_count", ThreadCount);
  module.def("bytes_in_use", [] { return MemoryUsageOf(Device::Cpu()).in_use; });
  module.def("bytes_cached", [] { return MemoryUsageOf(Device::Cpu()).cached; });
  module.def("stash_misses", operations::StashMisses);
  module.def("empty_cache", EmptyCaches, nb::call_guard<nb::gil_scoped_release>());
  module.def(
      "synchronize", [](int gpu) { Synchronize(Device::Cuda(gpu)); },
      nb::call_guard<nb::gil_scoped_release>());
}
