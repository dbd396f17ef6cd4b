#include "sheaf/mil/read/text_file.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "sheaf/mil/base/encodings.h"
#include "sheaf/mil/base/error.h"
#include "sheaf/mil/read/chunks.h"
#include "sheaf/mil/read/file_kind.h"

namespace sheaf::mil {
namespace {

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
  if (!IsEncoding(encoding))
    place.Refuse(Setting{"encoding"}, ' ', Quoted(encoding), " is unknown");
  std::string text;
  if (!Recode(std::move(bytes), encoding, "UTF-8", text)) {
    place.line = 1 + std::ranges::count(text, '\n');
    place.Refuse("this is not ", encoding, " text; check ", Setting{"encoding"});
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

}  // namespace sheaf::mil
