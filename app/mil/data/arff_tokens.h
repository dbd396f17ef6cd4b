// ARFF's text as lines of tokens, cut where Weka cuts it.
#pragma once

#include <deque>
#include <vector>

#include "mil/data/error.h"

namespace mil {

struct Token {
  bool Is(char brace) const { return is_brace && text[0] == brace; }

  std::string_view text;  ///< Without its quotes and escapes.
  bool is_brace = false;
};

/// Commas and white space separate tokens, however many there are; `%` starts a comment; and each
/// brace is a token. The rows of a relational value are cut in the same way.
class TokenLines {
 public:
  /// Faults are reported at `place`, whose line goes up with the text's if it starts at 0.
  TokenLines(std::string_view text, const Place& place)
      : rest_(text), place_(place), counts_lines_(place.line == 0) {}

  /// The next line that has tokens, which last until the next call. Empty at the end.
  const std::vector<Token>& Next();

  const Place& place() const { return place_; }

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

}  // namespace mil
