#include "sheaf/mil/base/error.h"

#include <algorithm>

namespace sheaf::mil {

InputError::InputError(const std::string& message)
    : Error(WithArguments(message)), message_(message) {}

void Place::Throw(std::initializer_list<Piece> cause) const {
  throw InputError(Text(path, line != 0 ? Text(':', line) : "", ": ", TextOf(cause)));
}

void CheckAmong(const char* option, const std::string& value,
                const std::vector<std::string>& words) {
  if (value.empty() || std::ranges::count(words, value) != 0) return;
  std::vector<std::string> quoted(words.size());
  std::ranges::transform(words, quoted.begin(), Quoted);
  throw InputError(
      Text(Setting{option}, ": ", Quoted(value), " is not among ", Listed(quoted, ", ")));
}

std::string NameFrom(std::string_view text, const Place& place) {
  if (!IsUtf8(text)) {
    place.Refuse(Quoted(text), " is not UTF-8 text",
                 place.line == 0 ? ""
                                 : Text("; name the file's encoding, as in ",
                                        Setting{"encoding", "windows-1252"}));
  }
  return std::string(text);
}

}  // namespace sheaf::mil
