// What a field of text means: a number, a missing value or a word.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "mil/data/error.h"

namespace mil {

/// Whether a field is empty, or is ?, NA, N/A, #N/A, <NA>, \N, NaN or null in any letter case.
bool IsMissing(std::string_view field);

/// Whether a field is missing or is a spreadsheet's error, such as #REF!.
bool IsMissingLabel(std::string_view field);

/// The same, or None, a dash or a dot. A class can be called so, but no bag, group or fold is.
bool IsMissingName(std::string_view field);

/// True or False, in any letter case.
std::optional<bool> ParseBoolean(std::string_view field);

/// The same, or 1 and 0, or yes and no.
std::optional<bool> ParseYesOrNo(std::string_view field);

/// A number with a decimal point; too large a one is infinite.
std::optional<double> ParseNumber(std::string_view field);

/// Whether a field is a number with either decimal mark.
bool LooksNumeric(std::string_view field);

/// Whether a field could be a feature's: such a number, or a Boolean.
bool LooksLikeValue(std::string_view field);

/// Whether a field is a number that is not whole.
bool IsFraction(std::string_view field);

/// The same for names that differ only in letter case, accents, outer spaces, a final point or the
/// spelling of a number.
std::string LooseKey(std::string_view spelling);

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

  /// The same, quickly, for up to 15 digits with a point that is no longer in doubt; otherwise NaN.
  /// They are exact in a double, so one division rounds correctly.
  double ReadPlain(std::string_view field) const {
    const bool is_negative = field.starts_with('-');
    int64_t digits = 0;
    size_t point = 0, at = is_negative ? 1 : 0;
    if (field.size() >= kPowersOfTen.size() || at == field.size()) return NAN;
    for (; at < field.size(); ++at) {
      const int digit = field[at] - '0';
      if (digit >= 0 && digit <= 9) {
        digits = 10 * digits + digit;
      } else if (field[at] == '.' && point == 0 && point_.is_decimal && at + 1 < field.size()) {
        point = field.size() - at - 1;
      } else {
        return NAN;
      }
    }
    return static_cast<double>(is_negative ? -digits : digits) / kPowersOfTen[point];
  }

  /// Adds what was seen in another stretch of the file.
  void Merge(const NumberReader& other);

  /// Refuses a file that used both marks, or left its mark in doubt.
  void Finish(std::string_view path) const;

 private:
  static constexpr std::array kPowersOfTen = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                              1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

  /// The first number with a mark, and whether any showed the mark to be a decimal one.
  struct Evidence {
    void Add(std::string_view field, size_t mark, int64_t at);
    void Merge(const Evidence& other);

    std::string example;
    int64_t line = 0;
    bool is_decimal = false;
  };

  std::optional<char> decimal_;
  char separator_;
  Evidence point_, comma_;
};

}  // namespace mil
