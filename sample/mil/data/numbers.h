// What a field of text means: a number, a missing value or a word.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "mil/data/error.h"

namespace mil {

/// `text` with ASCII letters in lower case.
std::string Lower(std::string_view text);

/// Whether a field is empty, or is ?, NA, N/A, #N/A, NaN or null in any letter case.
bool IsMissing(std::string_view field);

/// A number with a decimal point; too large a one is infinite.
std::optional<double> ParseNumber(std::string_view field);

/// Whether a field is a number with either decimal mark.
bool LooksNumeric(std::string_view field);

/// The shortest text that reads back as `value`; a whole double has no exponent.
std::string Spell(double value);
std::string Spell(float value);

/// Reads one file's numbers. `1,250` may be a fraction or thousands, so without a given decimal
/// mark the file's other numbers must settle which it is.
class NumberReader {
 public:
  /// In a file separated by semicolons, `1.250` is in doubt too.
  NumberReader(std::optional<char> decimal, char separator)
      : decimal_(decimal), separator_(separator) {}

  std::optional<double> Read(std::string_view field, int64_t line);

  /// Refuses a file that used both marks, or left its mark in doubt.
  void Finish(std::string_view path) const;

 private:
  /// The first number with a mark, and whether any showed the mark to be a decimal one.
  struct Evidence {
    void Add(std::string_view field, size_t mark, int64_t at);

    std::string example;
    int64_t line = 0;
    bool is_decimal = false;
  };

  std::optional<char> decimal_;
  char separator_;
  Evidence point_, comma_;
};

}  // namespace mil
