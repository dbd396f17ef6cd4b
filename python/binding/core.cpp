// The module sheaf._core; sheaf/_core.pyi has its signatures.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "derivatives.h"
#include "errors.h"
#include "library.h"
#include "sheaf/core/segment/contents.h"

namespace sheaf::python {
namespace {

using detail::Fail;

/// Sets `value` from one of a call's fields, which the user knows as `name`.
template <class T>
void Read(nb::handle field, const char* name, T& value) {
  if (!nb::try_cast(field, value)) Fail(name, "cannot be ", nb::repr(field).c_str());
}

void Read(nb::handle field, const char* /*name*/, bool& value) {
  value = static_cast<bool>(nb::bool_(field));
}

Call CallFrom(const nb::tuple& fields, nb::handle axes, std::vector<Segments> bags) {
  Call call;
  Read(fields[0], "name", call.name);
  Read(fields[1], "keepdims", call.keep_dim);
  if (int64_t whole = 0; nb::try_cast(fields[2], whole, false)) {
    call.empty = whole;
  } else if (double real = 0; !fields[2].is_none()) {
    Read(fields[2], "empty", real);
    call.empty = real;
  }
  Read(fields[3], "skip_nan", call.skip_nan);
  Read(fields[4], "a flag", call.flag);
  Read(fields[5], "a number", call.number);
  Read(fields[6], "method", call.words);
  Read(fields[7], "k", call.count);
  Read(fields[8], "q", call.quantiles);
  std::string_view dtype;
  Read(fields[9], "dtype", dtype);
  if (!dtype.empty()) call.dtype = FloatNamed(dtype);
  Read(axes, "over", call.axes);
  call.bags = std::move(bags);
  return call;
}

/// The results of `work` on the borrowed arrays, as the library's own.
template <class Work>
nb::list Answer(const Library& library, const Borrowed& in, Device device, const Work& work) {
  Tensors results;
  {
    const Working working(library, device);
    results = work(in.Wrapped());
    for (XTensor& result : results) result = Owned(result);
    working.Finish();
  }
  nb::list arrays;
  for (const XTensor& result : results) arrays.append(library.Give(result));
  return arrays;
}

nb::list Run(const Library& library, const nb::tuple& fields, const nb::tuple& arrays,
             nb::handle axes, std::vector<Segments> bags, const std::vector<Wanted>& stages) {
  const Call call = CallFrom(fields, axes, std::move(bags));
  const Borrowed in(library, arrays);
  return Answer(library, in, in.DeviceOf(kInput),
                [&](Tensors given) { return Derive(call, std::move(given), stages); });
}

nb::tuple RunWithTape(const Library& library, const nb::tuple& fields, const nb::tuple& arrays,
                      nb::handle axes, std::vector<Segments> bags, Wanted wanted) {
  const Call call = CallFrom(fields, axes, std::move(bags));
  const Borrowed in(library, arrays);
  std::optional<Tape> tape;
  const nb::list results = Answer(library, in, in.DeviceOf(kInput), [&](Tensors given) {
    Tensors made;
    tape.emplace(call, std::move(given), wanted, made);
    return made;
  });
  return nb::make_tuple(results, std::move(*tape));
}

/// `arrays` are the call's, and then the seed. There are no gradients if they have moved.
nb::list Replay(const Library& library, const Tape& tape, const nb::tuple& arrays) {
  const Borrowed in(library, arrays);
  return Answer(library, in, in.DeviceOf(arrays.size() - 1), [&](const Tensors& given) {
    return tape.Fits(given) ? tape.Gradients(given.back()) : Tensors();
  });
}

/// `size` counts the bags of all the slices, and `rows` is negative if it is not known.
Segments MakeBags(std::string_view kind, const Tensors& in, int64_t size, int64_t rows) {
  const XTensor& first = in.at(0);
  if (kind == "edges") return Segments::FromEdges(first, in.at(1), rows, size);
  if (kind == "slices")
    return detail::SplitSlices(first, size / std::max<int64_t>(first.dim(0) * first.dim(2), 1));
  if (kind == "keys" && size == 0 && first.order() == 1)
    return detail::SplitSlices(Reshape(first, {1, first.size(), 1}), 0);
  if (kind == "keys") return KeySplit(first, size);
  if (kind == "lengths")
    return rows < 0 ? Segments::FromLengths(first) : Segments::FromLengths(first, rows);
  return rows < 0 ? Segments::FromOffsets(first) : Segments::FromOffsets(first, rows);
}

Segments Group(const Library& library, std::string_view kind, const nb::tuple& arrays, int64_t size,
               int64_t rows, bool defers_checks) {
  const Borrowed in(library, arrays);
  const Working working(library, in.DeviceOf(0), defers_checks);
  Segments bags = MakeBags(kind, in.Wrapped(), size, rows);
  working.Finish();
  return bags;
}

/// The kind of the bags, and their own checked arrays, from which Group makes them again.
nb::tuple Contents(const Library& library, const Segments& bags) {
  const auto [sources, offsets, keys, bytes] = detail::ContentsOf(bags);
  if (offsets.defined()) return nb::make_tuple("offsets", nb::make_tuple(library.Give(offsets)));
  const nb::object given = bytes ? library.GiveBytes(keys, *bytes) : library.Give(keys);
  if (!sources.defined()) return nb::make_tuple("keys", nb::make_tuple(given));
  return nb::make_tuple("edges", nb::make_tuple(library.Give(sources), given));
}

/// The distinct ids, and the bags.
nb::tuple GroupIds(const Library& library, const nb::tuple& arrays) {
  const Borrowed in(library, arrays);
  std::optional<GroupByResult> groups;
  const nb::list results = Answer(library, in, in.DeviceOf(0), [&](const Tensors& ids) {
    groups = GroupBy(ids[0]);
    return Tensors{groups->keys};
  });
  return nb::make_tuple(results, groups->bags);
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
  const nb::class_<Tape> tape(module, "Tape");
  nb::class_<Library>(module, "Library")
      .def(nb::init<nb::handle, bool>(), "exchange_api"_a.none(), "is_numpy"_a)
      .def("run", Run, "call"_a, "arrays"_a, "axes"_a.none(), "bags"_a, "stages"_a)
      .def("record", RunWithTape, "call"_a, "arrays"_a, "axes"_a.none(), "bags"_a, "wanted"_a)
      .def("replay", Replay)
      .def("group", Group)
      .def("contents", Contents)
      .def("group_ids", GroupIds);
  module.attr("version") = SHEAF_VERSION;
  module.def("about", About);
  module.def(
      "holds",
      [](nb::handle value, const nb::type_object& type) {
        return Holds(value, type, Shape::kMaxOrder);
      },
      "value"_a.none(), "type"_a);
  module.def("set_thread_count", SetThreadCount);
  module.def("thread_count", ThreadCount);
  module.def("bytes_in_use", [] { return MemoryUsageOf(Device::Cpu()).in_use; });
  module.def(
      "synchronize", [](int gpu) { Synchronize(Device::Cuda(gpu)); },
      nb::call_guard<nb::gil_scoped_release>());
}
