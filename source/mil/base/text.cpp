#include "sheaf/mil/base/text.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <experimental/iterator>
#include <locale>
#include <sstream>

namespace sheaf::mil {
namespace {

struct Character {
  unsigned code = 0;
  size_t size = 0;  ///< In bytes, or 0 if they are not UTF-8.
};

Character FirstOf(std::string_view text) {
  static const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto *const begin = reinterpret_cast<const char8_t*>(text.data()), *end = begin;
  if (*begin < 0x80) return {*begin, 1};
  std::mbstate_t state = {};
  char32_t code = 0, *filled = nullptr;
  utf8.in(state, begin, begin + text.size(), end, &code, &code + 1, filled);
  // GCC 12 lets surrogates through.
  return {code, code >= 0xD800 && code <= 0xDFFF ? 0 : static_cast<size_t>(end - begin)};
}

bool IsControl(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

void Piece::WriteCharacters(std::ostream& out, const void* text) {
  out << static_cast<const char*>(text);
}

std::string TextOf(std::initializer_list<Piece> pieces) {
  std::ostringstream text;
  for (const Piece& piece : pieces) piece.WriteTo(text);
  return text.str();
}

std::string Joined(const std::vector<std::string>& items, std::string_view between) {
  std::ostringstream text;
  std::copy(items.begin(), items.end(), std::experimental::make_ostream_joiner(text, between));
  return text.str();
}

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

bool IsUtf8(std::string_view text) {
  for (size_t size = 0; !text.empty(); text.remove_prefix(size)) {
    size = FirstOf(text).size;
    if (size == 0) return false;
  }
  return true;
}

std::string EscapeControls(std::string_view text, std::string_view kept) {
  std::string shown;
  while (!text.empty()) {
    const auto [code, size] = FirstOf(text);
    if (size != 0 && (!IsControl(code) || kept.find(text[0]) != std::string_view::npos)) {
      shown += text.substr(0, size);
    } else {
      std::array<char, 12> escape = {};
      std::snprintf(escape.data(), escape.size(), size == 0 ? "\\x%02x" : "\\u%04x",
                    size == 0 ? static_cast<unsigned char>(text[0]) : code);
      shown += escape.data();
    }
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return shown;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 60;
  size_t end = 0;
  while (end < text.size() && end < kLongest)
    end += std::max<size_t>(FirstOf(text.substr(end)).size, 1);
  return Text('"', EscapeControls(text.substr(0, end)), end < text.size() ? "...\"" : "\"");
}

}  // namespace sheaf::mil
