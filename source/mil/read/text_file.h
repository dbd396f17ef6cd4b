// From a path to UTF-8 text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sheaf::mil {

/// All of a file, or for `-` of standard input: gunzipped, converted from `encoding` unless that is
/// empty, and without its byte-order mark. A file that is not text is refused as what it is.
std::string ReadText(const std::string& path, const std::string& encoding);

/// Cuts the next line, with its end, from `text`, which ends where a line or a std::string does.
std::string_view TakeLine(std::string_view& text);

/// Some whole lines of a text.
struct Lines {
  std::string_view text;
  int64_t before = 0;  ///< How many come before them.
};

/// Stretches that threads can parse side by side. None ends between two of `quote`, unless that is
/// 0.
std::vector<Lines> Cut(Lines all, char quote);

}  // namespace sheaf::mil
