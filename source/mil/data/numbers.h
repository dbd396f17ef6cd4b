// What a field of text means: a number, a missing value or a word.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "sheaf/mil/base/error.h"

namespace sheaf::mil {

/// Whether a field is empty, or is ?, NA, N/A, #N/A, <NA>, \N, NaN or null in any letter case.
bool IsMissing(std::string_view field);

/// Whether a field is missing or is a spreadsheet's error, such as #REF!.
bool IsMissingLabel(std::string_view field);

/// The same, or None, a dash or a dot. A class can be called so, but no bag, group or fold is.
bool IsMissingName(std::string_view field);

/// Whether a field says in words that it is missing, as clinical tables do: `[Not Available]`.
bool IsMissingMark(std::string_view field);

/// Whether a number is written as a code, such as 007, whose spelling is its meaning.
bool IsCode(std::string_view field);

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

/// Gives one spelling to names whose accents are sometimes characters of their own, as macOS writes
/// them, and sometimes not.
class Accents {
 public:
  /// `name`, or the earlier one that is the same to a reader.
  std::string Settle(std::string_view name);

 private:
  std::map<std::string, std::string> first_;
};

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

  /// Adds what was seen in another stretch of the file.
  void Merge(const NumberReader& other);

  /// Refuses a file that used both marks, or left its mark in doubt.
  void Finish(std::string_view path) const;

 private:
  /// The first number with a mark, and whether any showed the mark to be a decimal one.
  struct MarkSighting {
    void Add(std::string_view field, size_t mark, int64_t at);
    void Merge(const MarkSighting& other);

    std::string example;
    int64_t line = 0;
    bool is_decimal = false;
  };

  std::optional<char> decimal_;
  char separator_;
  MarkSighting point_, comma_;
};

}  // namespace sheaf::mil
