// Text in other encodings than UTF-8, through iconv.
#pragma once

#include <string>

namespace sheaf::mil {

/// Whether iconv knows this name.
bool IsEncoding(const std::string& name);

/// `name` without accents and with plain forms of wide letters, if ASCII has a spelling for all of
/// it.
std::string AsciiSpelling(std::string name);

/// Adds `bytes` to `text` in another encoding, as far as they can be. Returns whether all could.
bool Recode(std::string bytes, const std::string& from, const char* to, std::string& text);

}  // namespace sheaf::mil
