#include "mil/data/error.h"

#include <nlohmann/json.hpp>

namespace mil {

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 60;
  const nlohmann::json shown =
      text.size() > kLongest ? Text(text.substr(0, kLongest), "...") : Text(text);
  return shown.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string NameFrom(std::string_view text, const Place& place) {
  try {
    nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    place.Refuse(Quoted(text), " is not UTF-8 text; save the file as UTF-8");
  }
  return std::string(text);
}

}  // namespace mil
