// Text for people to read, with the user's own text made harmless.
#pragma once

#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace sheaf::mil {

/// Refers to anything that a stream can write, so that each message does not compile a stream.
class Piece {
 public:
  template <class T>
  Piece(const T& value) : value_(static_cast<const void*>(&value)), write_(Write<T>) {}
  Piece(const char* text) : value_(text), write_(WriteCharacters) {}

  void WriteTo(std::ostream& out) const { write_(out, value_); }

 private:
  template <class T>
  static void Write(std::ostream& out, const void* value) {
    out << *static_cast<const T*>(value);
  }
  static void WriteCharacters(std::ostream& out, const void* text);

  const void* value_;
  void (*write_)(std::ostream&, const void*);
};

std::string TextOf(std::initializer_list<Piece> pieces);

/// The parts, written one after another.
template <class... Parts>
std::string Text(const Parts&... parts) {
  return TextOf({parts...});
}

std::string Joined(const std::vector<std::string>& items, std::string_view between);

/// `text` with ASCII letters in lower case.
std::string Lower(std::string_view text);

bool IsUtf8(std::string_view text);

/// `text` with nothing that a terminal would act on. Characters that control it or turn the line
/// round, but for those in `kept`, are written as `\u001b`, and bytes that are not UTF-8 as `\xe9`.
std::string EscapeControls(std::string_view text, std::string_view kept = "");

/// The user's text for a message: in quotes, abridged and inert.
std::string Quoted(std::string_view text);

}  // namespace sheaf::mil
