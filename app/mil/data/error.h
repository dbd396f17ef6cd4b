// How sheaf-mil says what is wrong with its input.
#pragma once

#include <cstdint>
#include <stdexcept>

#include "mil/notice.h"

namespace mil {

/// A fault in the user's files, or a setting that does not fit them.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message)
      : std::runtime_error(WithArguments(message)), message_(message) {}

  /// What `what` says, with the settings still to be spelled.
  const char* message() const { return message_.what(); }

 private:
  std::runtime_error message_;  ///< Unlike a string, it is copied without throwing.
};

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

/// A name from a text file as it is, once it is known to be UTF-8.
std::string NameFrom(std::string_view text, const Place& place);

}  // namespace mil
