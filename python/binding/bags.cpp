#include "bags.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>

#include <algorithm>
#include <array>

#include "errors.h"
#include "options.h"

namespace sheaf::python {
namespace {

using namespace operations;

/// What a storage of PyTorch's has as an attribute.
struct HeldLoan {
  std::shared_ptr<const Loan> loan;
};

constexpr const char* kLoanAttribute = "_sheaf_loan";

/// Has PyTorch's operators find `bags` by these tables of theirs, or by copies.
void Lend(const Library& library, const Segments& bags, nb::handle tables) {
  const nb::object table = LeadingTable(tables, 0);
  const Borrowed in(library, nb::make_tuple(table));
  Attach(std::make_shared<Loan>(bags, in.Address(0)), table);
}

/// Bags with a copy of these tables.
Segments Restore(const Library& library, nb::handle tables, int64_t size, int64_t rows) {
  const Borrowed in(library, tables);
  const CallScope scope(library, in.device());
  const Arrays given = in.Wrapped();
  Tables copies;
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].defined()) copies.at(i) = Clone(given[i].bits);
  }
  scope.Finish();
  return Restored(copies, size, rows);
}

Device DeviceOf(const Segments& bags) {
  const Tables tables = TablesOf(bags, false);
  return std::ranges::find_if(tables, &XTensor::defined)->device();
}

nb::list AllTables(const Library& library, const Segments& bags) {
  Tables tables;
  {
    const CallScope scope(library, DeviceOf(bags));
    tables = TablesOf(bags, true);
    scope.Finish();
  }
  nb::list arrays;
  for (const XTensor& table : tables) arrays.append(library.Give(table));
  return arrays;
}

/// The checked tables as PyTorch's tensors, which are made on first use. Dynamo reads such a
/// getter as it would an attribute, where it would try to trace a property.
PyObject* GetTensors(PyObject* self, void* /*closure*/) noexcept {
  try {
    const nb::handle bags(self);
    if (nb::object known = nb::getattr(bags, "_tensors", nb::handle()))
      return known.release().ptr();
    const Library torch(nb::module_::import_("torch"));
    const Tables tables = TablesOf(nb::cast<const Segments&>(bags), false);
    nb::list tensors;
    for (size_t i = 0; i < kCheckedTables; ++i) tensors.append(torch.Give(tables.at(i)));
    Lend(torch, nb::cast<const Segments&>(bags), tensors);
    bags.attr("_tensors") = tensors;
    return tensors.release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
  return nullptr;
}

nb::tuple SizesOf(const Segments& bags) {
  const BagSizes sizes = operations::SizesOf(bags);
  return nb::make_tuple(sizes.size.value(), sizes.rows.value(), sizes.edges.value());
}

/// The number of rows, and the bags.
nb::tuple MakeBags(const Library& library, std::string_view name, nb::handle arrays,
                   nb::handle size, nb::handle rows, bool defers_checks) {
  const Borrowed in(library, arrays);
  Invocation invocation{&OperationNamed(name)};
  invocation.options.size = CountFrom(size, "size");
  if (!rows.is_none()) invocation.options.rows = CountFrom(rows, "rows");
  std::optional<Segments> bags;
  {
    const CallScope scope(library, in.device(), defers_checks);
    bags = Group(invocation, in.Wrapped());
    scope.Finish();
  }
  return nb::make_tuple(bags->rows(), *bags);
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

/// For bags whose sizes depend on what their arrays hold: the arrays that come with them, and the
/// bags.
template <class Maker>
nb::tuple Made(const Library& library, nb::handle arrays, const Maker& make) {
  const Borrowed in(library, arrays);
  std::optional<ColumnGroups> made;
  const nb::list keys = Answer(library, in.device(), [&] {
    made = make(in.Wrapped());
    return made->keys;
  });
  return nb::make_tuple(keys, made->bags);
}

/// The last array, which may be None, says which rows have all their keys.
nb::tuple GroupIds(const Library& library, nb::handle arrays) {
  return Made(library, arrays, [](Arrays columns) {
    const XTensor known = columns.back().bits;
    columns.pop_back();
    return GroupColumns(columns, known);
  });
}

nb::tuple SkipKeys(const Library& library, nb::handle arrays, nb::handle size, nb::handle skip) {
  const int64_t limit = CountFrom(size, "size"), key = CountFrom(skip, "skip");
  return Made(library, arrays, [&](const Arrays& in) {
    return ColumnGroups{{}, KeySplit(IntegersOf(in.at(0)), limit, {.skip = key})};
  });
}

nb::tuple MakeWindows(const Library& library, nb::handle arrays,
                      const std::optional<std::variant<int64_t, double>>& span) {
  std::optional<Scalar> number;
  if (span) number = std::visit([](auto value) { return Scalar(value); }, *span);
  return Made(library, arrays, [&](const Arrays& in) {
    return ColumnGroups{{}, WindowsFrom(in, number)};
  });
}

Fingerprint FingerprintOf(const Library& library, nb::handle arrays) {
  const Borrowed in(library, arrays);
  const CallScope scope(library, in.device());
  return Fingerprint(in.Wrapped());
}

bool Matches(const Library& library, const Fingerprint& print, nb::handle arrays, bool waits) {
  const Borrowed in(library, arrays);
  const CallScope scope(library, in.device());
  return waits ? print.Matches(in.Wrapped()) : print.MatchesOrAsserts(in.Wrapped());
}

}  // namespace

nb::object StorageOf(nb::handle tensor) {
  static const nb::handle name = PyUnicode_InternFromString("untyped_storage");
  return tensor.attr(name)();
}

nb::object LeadingTable(nb::handle tables, size_t first) {
  const nb::object offsets = tables[first];
  return offsets.is_none() ? nb::object(tables[first + 1]) : offsets;
}

std::shared_ptr<const Loan> LoanOf(nb::handle tables, size_t first) {
  const nb::object table = LeadingTable(tables, first);
  if (table.is_none()) return nullptr;
  const nb::object held = nb::getattr(StorageOf(table), kLoanAttribute, nb::handle());
  return held ? nb::cast<const HeldLoan&>(held).loan : nullptr;
}

void Attach(std::shared_ptr<const Loan> loan, nb::handle table) {
  StorageOf(table).attr(kLoanAttribute) = HeldLoan{std::move(loan)};
}

void BindBags(nb::module_& module, nb::class_<Library>& library) {
  using namespace nb::literals;
  static std::array<PyGetSetDef, 2> getters = {
      {{"tensors", GetTensors, nullptr, nullptr, nullptr}}};
  nb::class_<Segments> bags(module, "Bags", nb::dynamic_attr());
  bags.def_prop_ro("sizes", SizesOf);
  bags.attr("tensors") =
      nb::steal(PyDescr_NewGetSet(reinterpret_cast<PyTypeObject*>(bags.ptr()), getters.data()));
  const nb::class_<HeldLoan> loan(module, "Loan");
  const nb::class_<Fingerprint> fingerprint(module, "Fingerprint");
  library.def("group", MakeBags, "name"_a, "arrays"_a, "size"_a, "rows"_a.none(), "defers"_a)
      .def("restore", Restore)
      .def("tables", AllTables)
      .def("lend", Lend)
      .def("recipe", Recipe)
      .def("group_ids", GroupIds)
      .def("skip_keys", SkipKeys)
      .def("windows", MakeWindows, "arrays"_a, "span"_a.none())
      .def("fingerprint", FingerprintOf)
      .def("matches", Matches);
}

}  // namespace sheaf::python
