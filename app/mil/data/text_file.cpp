#include "mil/data/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cstring>
#include <filesystem>
#include <memory>

#include "mil/data/chunks.h"
#include "mil/data/error.h"
#include "mil/data/file_kind.h"

namespace mil {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

/// Null for an unknown name.
Converter ConverterFrom(const std::string& encoding, const char* to = "UTF-8") {
  iconv_t converter = iconv_open(to, encoding.c_str());
  return {reinterpret_cast<intptr_t>(converter) == -1 ? nullptr : converter, iconv_close};
}

std::string ReadBytes(const Place& place, const std::string& path, bool may_hold_zeros) {
  std::error_code sizeless;
  const uintmax_t stored = std::filesystem::file_size(path, sizeless);
  std::string bytes;
  ForEachChunk(path, [&](std::string_view chunk) {
    if (bytes.empty()) RefuseKnownBinary(chunk, place);
    if (!may_hold_zeros) RefuseZeros(chunk, place);
    // Growing would copy the text several times.
    if (bytes.empty() && !sizeless) bytes.reserve(stored);
    bytes += chunk;
  });
  return bytes;
}

std::string Converted(std::string bytes, const std::string& encoding, Place place) {
  const Converter converter = ConverterFrom(encoding);
  if (!converter) place.Refuse("--encoding ", Quoted(encoding), " is unknown");
  std::string text, chunk(kChunk, '\0');
  char* from = bytes.data();
  for (size_t left = bytes.size(); left > 0;) {
    char* to = chunk.data();
    size_t room = kChunk;
    const bool stopped = iconv(converter.get(), &from, &left, &to, &room) == SIZE_MAX;
    const bool is_wrong = stopped && errno != E2BIG;
    text.append(chunk.data(), to);
    if (!is_wrong) continue;
    place.line = 1 + std::ranges::count(text, '\n');
    place.Refuse("this is not ", encoding, " text; check --encoding");
  }
  RefuseZeros(text, place);
  return text;
}

}  // namespace

std::string ReadText(const std::string& path, const std::string& encoding) {
  const Place place{path};
  std::string text = ReadBytes(place, path, !encoding.empty());
  if (!encoding.empty()) text = Converted(std::move(text), encoding, place);
  if (text.empty()) place.Refuse("the file is empty");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  RefuseMarkup(text, place);
  return text;
}

bool IsEncoding(const std::string& name) { return ConverterFrom(name) != nullptr; }

std::string AsciiSpelling(std::string name) {
  if (std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; })) return name;
  // The table of spellings is the locale's.
  static locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const Converter converter = ConverterFrom("UTF-8", "ASCII//TRANSLIT");
  if (!converter) return name;
  std::string plain(4 * name.size(), '\0');
  char *from = name.data(), *to = plain.data();
  size_t left = name.size(), room = plain.size();
  locale_t before = uselocale(unicode);
  iconv(converter.get(), &from, &left, &to, &room);
  uselocale(before);
  plain.resize(plain.size() - room);
  return left == 0 && plain.find('?') == std::string::npos ? plain : name;
}

std::string_view TakeLine(std::string_view& text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it ends at a line's end or a zero.
  const size_t end = std::strcspn(text.data(), "\r\n");
  const std::string_view line =
      text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  text.remove_prefix(line.size());
  return line;
}

std::vector<Lines> Cut(Lines all, char quote) {
  constexpr ptrdiff_t kStretch = 1 << 19;
  std::vector<Lines> stretches;
  while (!all.text.empty()) {
    Lines& stretch = stretches.emplace_back(all);
    bool is_quoted = false;
    while (!all.text.empty() &&
           (is_quoted || std::ssize(stretch.text) - std::ssize(all.text) < kStretch)) {
      const std::string_view line = TakeLine(all.text);
      ++all.before;
      if (line.find(quote) != std::string_view::npos)
        is_quoted = is_quoted != (std::ranges::count(line, quote) % 2 == 1);
    }
    stretch.text.remove_suffix(all.text.size());
  }
  return stretches;
}

}  // namespace mil
