// How a job says what is wrong with its input.
#pragma once

#include <cstdint>

#include "sheaf/mil/base/notices.h"

namespace sheaf::mil {

/// A file, and unless it is 0 a line of it.
struct Place {
  template <class... Parts>
  [[noreturn]] void Refuse(const Parts&... cause) const {
    Throw({cause...});
  }
  [[noreturn, gnu::cold]] void Throw(std::initializer_list<Piece> cause) const;

  std::string_view path;
  int64_t line = 0;
};

/// Refuses an option whose `value` is neither empty nor one of `words`.
void CheckAmong(const char* option, const std::string& value,
                const std::vector<std::string>& words);

/// A name from a text file as it is, once it is known to be UTF-8.
std::string NameFrom(std::string_view text, const Place& place);

}  // namespace sheaf::mil
