// Sheaf's errors as Python's, in Python's names.
#pragma once

#include <nanobind/nanobind.h>
#include <sheaf/operations.h>

#include <algorithm>
#include <cctype>
#include <sstream>
#include <string>

namespace sheaf::python {

/// Throws an Error that reads "who: " and then the parts.
template <class... Parts>
[[noreturn]] void Refuse(std::string_view who, const Parts&... parts) {
  std::ostringstream message;
  ((message << who << ": ") << ... << parts);
  throw Error(message.str());
}

/// A message of the library's, with Python's names for its functions, types and options.
inline std::string InPythonNames(std::string message) {
  const auto is_in_word = [&](size_t at) {
    return at < message.size() &&
           (std::isalnum(static_cast<unsigned char>(message[at])) != 0 || message[at] == '_');
  };
  const auto replace = [&](std::string_view from, std::string_view to) {
    for (size_t at = 0; !from.empty() && (at = message.find(from, at)) != std::string::npos; ++at) {
      const bool is_joined = is_in_word(at) && is_in_word(at - 1);
      if (!is_joined && !is_in_word(at + from.size())) message.replace(at, from.size(), to);
    }
  };
  for (const operations::Operation& operation : operations::Operations()) {
    replace(operation.function, (operation.group ? "Segments." : "") + std::string(operation.name));
  }
  for (int i = 0; i <= static_cast<int>(DataType::Bool); ++i) {
    std::ostringstream name;
    name << static_cast<DataType>(i);
    replace(name.str(), NameOf(static_cast<operations::Type>(i)));
  }
  constexpr std::array<std::pair<std::string_view, std::string_view>, 15> kOthers = {
      {{"keep_dim", "keepdims"},
       {"GroupBy", "group_by"},
       {"Windows", "windows"},
       {"Segments::FromRanges", "Segments.from_ranges"},
       {"FromEdges or FromLists", "Segments.from_edges"},
       {"InvertedCdf", "inverted_cdf"},
       {"Variance or Std", "var or std"},
       {"Dims is empty; leave it out", "the tuple of axes is empty; give None"},
       {"these lists repeat", "these edges can repeat"},
       {"; move one with To", "; move one of them"},
       {"; convert one with Cast", ""},
       {"; convert with Cast", ""},
       {"; see DeferChecks", "; give the sizes"},
       {"tensors", "arrays"},
       {"tensor", "array"}}};
  for (const auto& [from, to] : kOthers) replace(from, to);
  return message;
}

/// Has Sheaf's errors raised as Python's own.
inline void TranslateErrors() {
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetString(dynamic_cast<const OutOfRange*>(&error)    ? PyExc_IndexError
                      : dynamic_cast<const OutOfMemory*>(&error) ? PyExc_MemoryError
                                                                 : PyExc_ValueError,
                      InPythonNames(error.what()).c_str());
    }
  });
}

}  // namespace sheaf::python
