// One field's values as they were given, before it is known what kind of field it is.
#pragma once

#include <cmath>
#include <optional>
#include <unordered_map>

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// Lets a map of strings be asked for a view.
struct ViewHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

template <class T>
using ByText = std::unordered_map<std::string, T, ViewHash, std::equal_to<>>;

/// Larger numbers may differ in digits that only their spellings have.
inline constexpr double kLargestExactKey = 1e15;

/// A cell has a number, a text, or a number with its spelling. One that was never set is missing.
class Cells {
 public:
  void SetNumber(int64_t row, double number);
  /// The caller has tried to read the text as a `number`. If it is one, its spelling is kept only
  /// if that is asked for, or if a double cannot hold all its digits.
  void SetText(int64_t row, std::string_view text, std::optional<double> number,
               bool keeps_spelling);

  double NumberAt(int64_t row) const { return row < std::ssize(numbers_) ? numbers_[row] : NAN; }
  /// A place among the texts, or -1.
  int32_t CodeAt(int64_t row) const { return row < std::ssize(codes_) ? codes_[row] : -1; }
  bool Has(int64_t row) const { return CodeAt(row) >= 0 || !std::isnan(NumberAt(row)); }
  /// As a table would have it.
  std::string TextAt(int64_t row) const;
  bool AreSame(int64_t a, int64_t b) const;
  /// Some may be in no row.
  const std::vector<std::string>& texts() const { return texts_; }

  /// Keeps these rows, in this order. A negative one is a missing cell.
  void Select(const Indices& rows);
  /// Puts another's cells after the first `rows` of these.
  void Append(int64_t rows, const Cells& other);

 private:
  int32_t CodeOf(std::string_view text);

  std::vector<double> numbers_;
  std::vector<int32_t> codes_;
  std::vector<std::string> texts_;
  ByText<int32_t> code_of_;
};

/// What the cells of a field mean: each is a number, a date, a word or missing.
class ParsedCells {
 public:
  /// The field's own `name` says whether 20240331 is a date. The cells must outlive this.
  ParsedCells(const Cells& cells, int64_t rows, std::string_view name);

  double NumberAt(int64_t row) const;
  double DateAt(int64_t row) const;
  bool IsWord(int64_t row) const;
  /// Whether words that all differ are such as `case_017` or `9f3c2a71`, and not a text.
  bool AreSerial() const;

  // How many rows hold each.
  int64_t numbers = 0, dates = 0, words = 0;
  Indices uses;            ///< How many rows have each text as a word.
  bool has_codes = false;  ///< Whether a word is such as 007.
  /// One of the dates, if all could have the day or the month first.
  std::string doubtful_date;

 private:
  void ReadDates();

  const Cells* cells_;
  // By code, NaN for other texts:
  std::vector<double> dates_, hours_;
  bool has_digit_dates_ = false;
};

}  // namespace sheaf::mil
