#include "mil_documents.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <sheaf/mil.h>

#include <cmath>

namespace sheaf::python {
namespace {

namespace nb = nanobind;

std::string_view ViewOf(nb::handle text) {
  Py_ssize_t size = 0;
  const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<size_t>(size)};
}

/// `plain` turns any other value into a dictionary, a list, a text, a number or None.
void WriteObject(nb::handle value, mil::Slot slot, const nb::callable& plain) {
  constexpr double kLargestExact = 1e15;
  PyObject* const object = value.ptr();
  if (PyFloat_Check(object)) {
    slot = PyFloat_AsDouble(object);
  } else if (PyUnicode_Check(object)) {
    slot = ViewOf(value);
  } else if (PyBool_Check(object)) {
    slot = object == Py_True ? "true" : "false";
  } else if (PyLong_Check(object)) {
    const double number = PyLong_AsDouble(object);
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    if (std::abs(number) < kLargestExact) slot = number;
    if (std::abs(number) >= kLargestExact) slot = ViewOf(nb::str(value));
  } else if (PyDict_Check(object)) {
    for (const auto [name, field] : nb::borrow<nb::dict>(value))
      WriteObject(field, slot[ViewOf(nb::str(name))], plain);
  } else if (PyList_Check(object)) {
    for (const nb::handle item : value) WriteObject(item, slot.Add(), plain);
  } else if (value.is_none()) {
    slot = NAN;
  } else {
    WriteObject(plain(value), slot, plain);
  }
}

/// A value for each row: a number, a place among texts, a list, a record or an object.
struct Column {
  enum class Kind { Numbers, Texts, Lists, Records, Objects };
  using Numbers = nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  using Places = nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  using Parts = std::vector<std::pair<std::string, Column>>;

  void Write(int64_t row, mil::Slot slot, const nb::callable& plain) const {
    switch (kind) {
      case Kind::Numbers:
        slot = At(numbers, row);
        break;
      case Kind::Texts:
        slot = At(places, row) < 0 ? std::string_view() : texts.at(At(places, row));
        break;
      case Kind::Lists:
        for (int64_t item = At(places, row); item < At(places, row + 1); ++item)
          parts[0].second.Write(item, slot.Add(), plain);
        break;
      case Kind::Records:
        for (const auto& [name, field] : parts) field.Write(row, slot[name], plain);
        break;
      case Kind::Objects:
        WriteObject(objects[row], slot, plain);
    }
  }

  template <class Array>
  static std::remove_const_t<typename Array::Scalar> At(const Array& array, int64_t row) {
    if (static_cast<size_t>(row) >= array.size()) throw nb::index_error("a column is too short");
    return array.data()[row];
  }

  Kind kind;
  Numbers numbers = {};
  Places places = {};  ///< For lists, their offsets.
  std::vector<std::string> texts = {};
  Parts parts = {};
  nb::object objects = {};
};

}  // namespace

void BindDocuments(nb::module_& module) {
  using Kind = Column::Kind;
  nb::class_<Column>(module, "Column")
      .def_static("of_numbers",
                  [](const Column::Numbers& numbers) {
                    return Column{Kind::Numbers, numbers};
                  })
      .def_static("of_texts",
                  [](const Column::Places& places, std::vector<std::string> texts) {
                    return Column{Kind::Texts, {}, places, std::move(texts)};
                  })
      .def_static("of_lists",
                  [](const Column::Places& offsets, const Column& items) {
                    return Column{Kind::Lists, {}, offsets, {}, {{"", items}}};
                  })
      .def_static("of_records",
                  [](Column::Parts fields) {
                    return Column{.kind = Kind::Records, .parts = std::move(fields)};
                  })
      .def_static("of_objects", [](const nb::list& objects) {
        return Column{.kind = Kind::Objects, .objects = objects};
      });
  nb::class_<mil::Documents>(module, "Documents")
      .def("__init__", [](mil::Documents* self, const Column& column, int64_t count,
                          const nb::callable& plain) {
        mil::Documents documents;
        for (int64_t row = 0; row < count; ++row) {
          if (PyErr_CheckSignals() != 0) throw nb::python_error();
          column.Write(row, documents.Add(), plain);
        }
        new (self) mil::Documents(std::move(documents));
      });
}

}  // namespace sheaf::python
