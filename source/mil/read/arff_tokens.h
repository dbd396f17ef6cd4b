// ARFF's text as lines of tokens, cut where Weka cuts it.
#pragma once

#include <deque>
#include <vector>

#include "sheaf/mil/base/error.h"
#include "sheaf/mil/read/text_file.h"

namespace sheaf::mil {

struct Token {
  bool Is(char brace) const { return is_brace && text[0] == brace; }

  std::string_view text;  ///< Without its quotes and escapes.
  bool is_brace = false;
};

/// Commas and white space separate tokens, however many there are; `%` starts a comment; and each
/// brace is a token. The rows of a relational value are cut in the same way.
class TokenLines {
 public:
  /// For lines of a file.
  TokenLines(const Lines& lines, std::string_view path)
      : rest_(lines.text), place_{path, lines.before}, counts_lines_(true) {}
  /// For a value, whose faults are all reported at `place`.
  TokenLines(std::string_view text, const Place& place)
      : rest_(text), place_(place), counts_lines_(false) {}

  /// The next line that has tokens, which last until the next call. Empty at the end.
  const std::vector<Token>& Next();

  const Place& place() const { return place_; }
  Lines rest() const { return {rest_, place_.line}; }

 private:
  void TakeLine();
  std::string_view TakeQuoted();
  char TakeEscape();

  std::string_view rest_;
  Place place_;
  bool counts_lines_;
  std::vector<Token> tokens_;
  std::deque<std::string> unquoted_;
};

}  // namespace sheaf::mil
