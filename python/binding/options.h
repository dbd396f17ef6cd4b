// Options and sizes between Python's values and the table's.
#pragma once

#include <nanobind/nanobind.h>
#include <sheaf/operations.h>

namespace sheaf::python {

namespace nb = nanobind;

/// The type that a `dtype` of any library names.
operations::Type KnownType(nb::handle dtype);

/// An integer, which the user knows as `name`.
int64_t CountFrom(nb::handle count, std::string_view name);

/// An integer, or a compiler's symbol for one.
operations::Length LengthFrom(nb::handle count);
nb::object ToPython(const operations::Length& length);
nb::list ToPython(const std::vector<operations::Length>& shape);
nb::object ToPython(const operations::Value& value);

/// Checks options that are given by name. None stands for the default.
operations::Options OptionsFrom(const operations::Operation& operation, const nb::dict& given,
                                bool takes_symbols = false);

/// The same options under the table's own names and in Python's own types, without those of None.
nb::dict Normalized(const operations::Operation& operation, const nb::dict& given);

}  // namespace sheaf::python
