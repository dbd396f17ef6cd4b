#include "sheaf/mil/base/encodings.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <cstdint>
#include <memory>

namespace sheaf::mil {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

/// Null for an unknown name.
Converter ConverterFrom(const std::string& encoding, const char* to) {
  iconv_t converter = iconv_open(to, encoding.c_str());
  return {reinterpret_cast<intptr_t>(converter) == -1 ? nullptr : converter, iconv_close};
}

}  // namespace

bool IsEncoding(const std::string& name) { return ConverterFrom(name, "UTF-8") != nullptr; }

bool Recode(std::string bytes, const std::string& from, const char* to, std::string& text) {
  const Converter converter = ConverterFrom(from, to);
  if (!converter) return false;
  std::array<char, 4096> chunk = {};
  char* next = bytes.data();
  for (size_t left = bytes.size(); left > 0;) {
    char* end = chunk.data();
    size_t room = chunk.size();
    const bool is_wrong =
        iconv(converter.get(), &next, &left, &end, &room) == SIZE_MAX && errno != E2BIG;
    text.append(chunk.data(), end);
    if (is_wrong) return false;
  }
  return true;
}

std::string AsciiSpelling(std::string name) {
  if (std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; })) return name;
  // The table of spellings is the locale's.
  static locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::string plain;
  locale_t before = uselocale(unicode);
  const bool is_whole = Recode(name, "UTF-8", "ASCII//TRANSLIT", plain);
  uselocale(before);
  return is_whole && plain.find('?') == std::string::npos ? plain : name;
}

}  // namespace sheaf::mil
