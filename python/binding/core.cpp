// The module sheaf._core; sheaf/_core.pyi has its signatures.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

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

/// What `work` makes, as the library's own arrays.
template <class Work>
nb::list Answer(const Library& library, Device device, const Work& work) {
  Arrays results;
  {
    const Working working(library, device);
    results = work();
    if (library.is_narrow()) std::ranges::transform(results, results.begin(), In32BitsIfTheyHold);
    working.Finish();
  }
  nb::list arrays;
  for (const Array& result : results) arrays.append(library.Give(result));
  return arrays;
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

/// `arrays` are the call's, and then the seed. There are no gradients if they have moved.
nb::list Replay(const Library& library, const Tape& tape, nb::handle arrays) {
  const Borrowed in(library, arrays);
  return Answer(library, in.device(), [&] {
    const Arrays given = in.Wrapped();
    return tape.Fits(given) ? tape.Gradients(given.back()) : Arrays();
  });
}

/// Bags with a copy of these tables.
Segments Restore(const Library& library, nb::handle tables, int64_t size, int64_t rows) {
  const Borrowed in(library, tables);
  const Working working(library, in.device());
  const Arrays given = in.Wrapped();
  Tables copies;
  for (size_t i = 0; i < copies.size(); ++i) {
    if (given.at(i).defined()) copies.at(i) = Clone(given[i].bits);
  }
  working.Finish();
  return Restored(copies, size, rows, in.device());
}

Device DeviceOf(const Segments& bags) {
  const Tables tables = TablesOf(bags, false);
  return std::ranges::find_if(tables, &XTensor::defined)->device();
}

/// The bags' own tables, which keep them alive.
nb::list Lent(const Library& library, const Segments& bags, bool all) {
  Tables tables = TablesOf(bags, false);
  if (all) {
    const Working working(library, DeviceOf(bags));
    tables = TablesOf(bags, true);
    working.Finish();
  }
  const std::shared_ptr<const void> loan = Lend(bags);
  nb::list arrays;
  for (const XTensor& table : tables) arrays.append(library.Give(table, loan));
  return arrays;
}

/// Dynamo cannot ask for the tables later, so bags that it may be given have them at once.
nb::object LentIfKnown(const Library& library, const Segments& bags) {
  return library.is_known() ? nb::object(Lent(library, bags, false)) : nb::none();
}

/// The number of rows, the bags, and their tables if they are to `last`.
nb::tuple MakeBags(const Library& library, std::string_view name, nb::handle arrays,
                   nb::handle size, nb::handle rows, bool defers_checks, bool lasts) {
  const Borrowed in(library, arrays);
  Invocation invocation{&OperationNamed(name)};
  invocation.options.size = CountFrom(size, "size");
  if (!rows.is_none()) invocation.options.rows = CountFrom(rows, "rows");
  std::optional<Segments> bags;
  {
    const Working working(library, in.device(), defers_checks);
    bags = Group(invocation, in.Wrapped());
    working.Finish();
  }
  return nb::make_tuple(bags->rows(), *bags, lasts ? LentIfKnown(library, *bags) : nb::none());
}

nb::tuple Recipe(const Library& library, const Segments& bags) {
  std::string_view name;
  const nb::list arrays = Answer(library, DeviceOf(bags), [&] {
    Arrays made;
    std::tie(name, made) = RecipeOf(bags);
    return made;
  });
  return nb::make_tuple(name, arrays);
}

/// The distinct ids, the bags, and their tables.
nb::tuple GroupIds(const Library& library, nb::handle arrays) {
  const Borrowed in(library, arrays);
  std::optional<GroupByResult> groups;
  const nb::list results = Answer(library, in.device(), [&] {
    const Array ids = in.Wrapped().at(0);
    // An empty list, or an array made of one, is of floats.
    const bool is_blank = ids.bits.size() == 0 && IsFloating(ids.type);
    groups = GroupBy(is_blank ? Cast(ids.bits, DataType::Int64) : Widened(ids));
    return Arrays{Narrowed(groups->keys, is_blank ? Type::Int64 : ids.type)};
  });
  return nb::make_tuple(results, groups->bags, LentIfKnown(library, groups->bags));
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
  nb::class_<Segments>(module, "Bags")
      .def_prop_ro("rows", &Segments::rows)
      .def_prop_ro("size", &Segments::size);
  const nb::class_<operations::Tape> tape(module, "Tape");
  nb::class_<Library>(module, "Library")
      .def(nb::init<nb::handle>(), "torch"_a)
      .def(nb::init<bool, bool>(), nb::kw_only(), "is_numpy"_a = false, "is_narrow"_a = false)
      .def_rw("always_makes_outputs", &Library::always_makes_outputs)
      .def("run", Run, "name"_a, "options"_a, "over"_a.none(), "arrays"_a)
      .def("record", RunWithTape, "name"_a, "options"_a, "over"_a.none(), "wanted"_a, "arrays"_a)
      .def("dense", Borrowed::Dense, "array"_a.none())
      .def("replay", Replay)
      .def("group", MakeBags, "name"_a, "arrays"_a, "size"_a, "rows"_a.none(), "defers"_a,
           "lasts"_a)
      .def("restore", Restore)
      .def("tables", Lent)
      .def("recipe", Recipe)
      .def("group_ids", GroupIds);
  BindTable(module);
  BindOperators(module);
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
