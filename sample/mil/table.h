// Delimited text, record by record.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace mil {

/// A fault in the user's data, as opposed to one in the program.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Record {
  int64_t line = 0;  ///< Where the record ends in the file, from 1.
  std::vector<std::string> fields;
};

class Table {
 public:
  /// Reads the file and finds its separator: a comma, a semicolon, a tab or a bar.
  explicit Table(const std::string& path);

  /// Visits the records that are not blank, in order.
  void ForEach(const std::function<void(const Record&)>& visit) const;

  /// The number that is all of `field`. A decimal comma counts unless commas separate the fields.
  std::optional<double> Number(std::string_view field) const;

  /// Whether the mark in the number `field` could group thousands, as in 2.132 beside semicolons.
  bool CouldBeGrouped(std::string_view field) const;

  /// Throws an InputError that names the file and, unless it is 0, the line.
  [[noreturn]] void Refuse(int64_t line, const std::string& cause) const;

 private:
  /// Stops early if `visit` returns false. Returns the line of a misplaced quote, or 0.
  int64_t Parse(char separator, const std::function<bool(const Record&)>& visit) const;

  std::string path_;
  std::string text_;
  char separator_ = ',';
};

}  // namespace mil
