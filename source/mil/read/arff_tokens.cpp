#include "sheaf/mil/read/arff_tokens.h"

#include <algorithm>

namespace sheaf::mil {
namespace {

/// A sparse row has two for each value.
constexpr size_t kMostTokens = 2 << 20;

bool EndsLine(char c) { return c == '\n' || c == '\r'; }
bool Separates(char c) { return static_cast<unsigned char>(c) <= ' ' || c == ','; }

/// An apostrophe does not, so that O'Neil is a word.
bool EndsWord(char c) { return Separates(c) || c == '%' || c == '"' || c == '{' || c == '}'; }

template <class Stops>
std::string_view TakeUntil(std::string_view& text, const Stops& stops) {
  size_t size = 0;
  while (size < text.size() && !stops(text[size])) ++size;
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

}  // namespace

const std::vector<Token>& TokenLines::Next() {
  tokens_.clear();
  unquoted_.clear();
  while (tokens_.empty() && !rest_.empty()) TakeLine();
  return tokens_;
}

void TokenLines::TakeLine() {
  place_.line += counts_lines_ ? 1 : 0;
  while (!rest_.empty() && !EndsLine(rest_[0])) {
    const char first = rest_[0];
    if (Separates(first)) {
      rest_.remove_prefix(1);
    } else if (first == '%') {
      TakeUntil(rest_, [](char c) { return EndsLine(c); });
    } else if (first == '"' || first == '\'') {
      tokens_.push_back({TakeQuoted()});
    } else if (first == '{' || first == '}') {
      tokens_.push_back({rest_.substr(0, 1), true});
      rest_.remove_prefix(1);
    } else {
      tokens_.push_back({TakeUntil(rest_, [](char c) { return EndsWord(c); })});
    }
    if (tokens_.size() > kMostTokens) place_.Refuse("a row can have at most 2^20 values");
  }
  if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
}

std::string_view TokenLines::TakeQuoted() {
  const char quote = rest_[0];
  rest_.remove_prefix(1);
  std::string& value = unquoted_.emplace_back();
  for (;;) {
    value += TakeUntil(rest_, [quote](char c) { return c == quote || c == '\\' || EndsLine(c); });
    if (rest_.empty() || EndsLine(rest_[0]) || rest_ == "\\")
      place_.Refuse("a quote is never closed");
    const bool is_closed = rest_[0] == quote;
    rest_.remove_prefix(1);
    if (is_closed) return value;
    value += TakeEscape();
  }
}

/// After a backslash: one of C's letters, up to three octal digits, or a character as itself.
char TokenLines::TakeEscape() {
  int code = 0;
  size_t digits = 0;
  while (digits < std::min<size_t>(3, rest_.size()) && rest_[digits] >= '0' &&
         rest_[digits] <= '7' && code < 32)
    code = 8 * code + rest_[digits++] - '0';
  const char first = rest_[0];
  rest_.remove_prefix(std::max<size_t>(digits, 1));
  if (digits != 0) return static_cast<char>(code);
  const size_t letter = std::string_view("abfnrtv").find(first);
  return letter == std::string_view::npos ? first : "\a\b\f\n\r\t\v"[letter];
}

}  // namespace sheaf::mil
