#include "options.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "errors.h"

namespace sheaf::python {
namespace {

using namespace operations;

class PythonSymbol final : public Length::Symbol {
 public:
  explicit PythonSymbol(nb::handle symbol) : object(nb::borrow(symbol)) {}

  Length Apply(Length::Arithmetic arithmetic, const Length& a, const Length& b) const override {
    const nb::object left = ToPython(a), right = ToPython(b);
    if (arithmetic == Length::Arithmetic::Divide) return LengthFrom(left.floor_div(right));
    return LengthFrom(arithmetic == Length::Arithmetic::Add ? left + right : left * right);
  }

  nb::object object;
};

bool IsList(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

/// An array as Python's own numbers, which keep all its digits.
nb::object Constant(nb::handle value, std::string_view name) {
  PyObject* const object = value.ptr();
  if (PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyBool_Check(object) ||
      PyUnicode_CheckExact(object) || IsList(value) || !nb::hasattr(value, "tolist"))
    return nb::borrow(value);
  if (nb::bool_(nb::getattr(value, "requires_grad", nb::none())) &&
      nb::bool_(nb::module_::import_("torch").attr("is_grad_enabled")())) {
    Refuse(name, "it needs a gradient, which it cannot get here; ",
           name == "q" ? "call sheaf.quantile with broadcast=True" : "detach it");
  }
  if (nb::hasattr(value, "mask") && nb::bool_(value.attr("mask").attr("any")()))
    Refuse(name, "it is masked");
  bool is_one = name != "q";
  const nb::object shape = value.attr("shape");
  for (const nb::handle length : shape) is_one = is_one && length.equal(nb::int_(1));
  return value.attr(is_one ? "item" : "tolist")();
}

template <class T>
T As(nb::handle value, std::string_view name) {
  T typed{};
  if (!nb::try_cast(value, typed)) Refuse(name, "cannot be ", nb::repr(value).c_str());
  return typed;
}

Value ValueFrom(nb::handle value, Option::Kind kind, std::string_view name, bool takes_symbols) {
  using enum Option::Kind;
  if (kind == Flag) return static_cast<bool>(nb::bool_(value));
  if (kind == Word) return As<std::string>(value, name);
  if (kind == Words && nb::isinstance<nb::str>(value))
    return As<std::vector<std::string>>(value.attr("split")(","), name);
  if (kind == Words) return As<std::vector<std::string>>(value, name);
  if (kind == Reals) {
    std::vector<double> list;
    for (const nb::handle each : value) list.push_back(As<double>(Constant(each, name), name));
    return list;
  }
  if (kind == Count) {
    const bool is_symbol = takes_symbols && PyIndex_Check(value.ptr()) != 0;
    return is_symbol ? LengthFrom(value) : Length(As<int64_t>(value, name));
  }
  if (int64_t whole = 0; kind == Number && nb::try_cast(value, whole, false)) return whole;
  return As<double>(value, name);
}

/// Calls `take` with each option that is given, and its value.
template <class Take>
void ForEach(const Operation& operation, const nb::dict& given, bool takes_symbols,
             const Take& take) {
  uint64_t seen = 0;
  for (const auto& [key, raw] : given) {
    if (raw.is_none()) continue;
    const auto name = nb::cast<std::string_view>(key);
    const nb::object value = Constant(raw, name);
    // Of two options with that name, one takes a list.
    int found = -1;
    for (int i = 0; i < std::ssize(operation.options); ++i) {
      const Option& option = *operation.options[i];
      if ((option.name == name || option.alias == name) && (found < 0 || IsList(value))) found = i;
    }
    if (found < 0) Refuse(operation.name, "does not take the option `", name, "`");
    const Option& option = *operation.options[found];
    if (std::exchange(seen, seen | uint64_t{1} << found) >> found & 1)
      Refuse(operation.name, "takes ", option.name, " or ", option.alias, ", not both");
    take(option, ValueFrom(value, option.kind, name, takes_symbols));
  }
}

}  // namespace

Type KnownType(nb::handle dtype) {
  const nb::str text(dtype);
  const std::string_view whole = text.c_str(), name = whole.substr(whole.rfind('.') + 1);
  const std::optional<Type> type = TypeNamed(name);
  if (!type) Refuse("Sheaf", "takes floats, integers and Booleans, not ", name);
  return *type;
}

int64_t CountFrom(nb::handle count, std::string_view name) { return As<int64_t>(count, name); }

Length LengthFrom(nb::handle count) {
  if (PyLong_Check(count.ptr())) return As<int64_t>(count, "a size");
  return Length(std::make_shared<PythonSymbol>(count));
}

nb::object ToPython(const Length& length) {
  if (length.symbol() == nullptr) return nb::int_(length.value());
  return static_cast<const PythonSymbol*>(length.symbol())->object;
}

nb::list ToPython(const std::vector<Length>& shape) {
  nb::list lengths;
  for (const Length& length : shape) lengths.append(ToPython(length));
  return lengths;
}

nb::object ToPython(const Value& value) {
  return std::visit(
      []<class T>(const T& held) -> nb::object {
        if constexpr (std::same_as<T, std::monostate>) {
          return nb::none();
        } else if constexpr (std::same_as<T, Length>) {
          return ToPython(held);
        } else {
          return nb::cast(held);
        }
      },
      value);
}

Options OptionsFrom(const Operation& operation, const nb::dict& given, bool takes_symbols) {
  Options options;
  ForEach(operation, given, takes_symbols,
          [&](const Option& option, const Value& value) { option.set(options, value); });
  return options;
}

nb::dict Normalized(const Operation& operation, const nb::dict& given) {
  nb::dict normal;
  ForEach(operation, given, true, [&](const Option& option, const Value& value) {
    normal[nb::cast(option.name)] = ToPython(value);
  });
  return normal;
}

}  // namespace sheaf::python
