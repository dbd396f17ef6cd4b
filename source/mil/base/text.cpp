#include "sheaf/mil/base/text.h"

#include <array>
#include <bit>
#include <cstdio>
#include <sstream>

namespace sheaf::mil {
namespace {

struct Character {
  unsigned code = 0;
  size_t size = 0;  ///< In bytes, or 0 if they are not UTF-8.
};

Character FirstOf(std::string_view text) {
  constexpr std::array<unsigned, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t size = std::countl_one(lead);
  if (size == 0) return {lead, 1};
  if (size == 1 || size > 4 || size > text.size()) return {};
  unsigned code = lead & 0x7FU >> size;
  for (const unsigned char next : text.substr(1, size - 1)) {
    if (next >> 6 != 2) return {};
    code = code << 6 | (next & 0x3FU);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return {code, code < kSmallest[size] || code > 0x10FFFF || is_surrogate ? 0 : size};
}

bool IsControl(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

void Piece::WriteCharacters(std::ostream& out, const void* text) {
  out << static_cast<const char*>(text);
}

std::string Join(std::initializer_list<Piece> pieces) {
  std::ostringstream text;
  for (const Piece& piece : pieces) piece.WriteTo(text);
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

std::string Inert(std::string_view text, std::string_view kept) {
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
  return Text('"', Inert(text.substr(0, end)), end < text.size() ? "...\"" : "\"");
}

}  // namespace sheaf::mil
