#include "mil/data/error.h"

namespace mil {

void Place::Throw(std::initializer_list<Piece> cause) const {
  throw InputError(Text(path, line != 0 ? Text(':', line) : "", ": ", Join(cause)));
}

std::string NameFrom(std::string_view text, const Place& place) {
  if (!IsUtf8(text)) {
    place.Refuse(Quoted(text), " is not UTF-8 text; name the file's encoding, as in ",
                 Setting{"encoding", "windows-1252"});
  }
  return std::string(text);
}

}  // namespace mil
