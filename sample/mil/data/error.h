// How sheaf-mil says what is wrong with its input.
#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mil {

/// A fault in the user's files, or a flag that does not fit them.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The parts, written one after another.
template <class... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// The user's text for a message: in quotes, abridged, and without control characters.
std::string Quoted(std::string_view text);

/// A file, and unless it is 0 a line of it.
struct Place {
  template <class... Parts>
  [[noreturn]] void Refuse(const Parts&... cause) const {
    throw InputError(Text(path, line != 0 ? Text(':', line) : "", ": ", cause...));
  }

  std::string_view path;
  int64_t line = 0;
};

/// A name as it is, once it is known to be UTF-8.
std::string NameFrom(std::string_view text, const Place& place);

}  // namespace mil
