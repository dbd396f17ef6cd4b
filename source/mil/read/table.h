// Delimited text as records of fields, whatever the separator, quotes and line ends.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sheaf/mil/read/text_file.h"

namespace sheaf::mil {

/// One row of a table. The views last until the next row is read.
struct Record {
  int64_t line = 0;
  std::vector<std::string_view> fields;
};

/// A row that is kept.
struct Sample {
  int64_t line = 0;
  std::vector<std::string> fields;
};

class Table {
 public:
  /// Unless it is given, the separator is the one that leaves the most numbers in the first rows.
  Table(std::string path, std::string text, std::optional<char> separator);

  const std::string& path() const { return path_; }
  char separator() const { return separator_; }
  /// Whether the separator is a run of spaces, and not each space.
  bool is_aligned() const { return is_aligned_; }
  size_t CountSeparators() const { return std::ranges::count(text_, separator_); }

  /// The first rows that are not blank: enough to tell the layout from.
  const std::vector<Sample>& samples() const { return samples_; }

  Lines all() const { return {text_}; }

  /// Visits each row that is not blank, in all the text or a stretch of it. Any thread may call it.
  void ForEach(const Lines& lines, const std::function<void(const Record&)>& visit) const;

 private:
  /// Goes on while `visit` says so. Returns the line of a misplaced quote, or 0.
  int64_t Parse(const Lines& lines, char separator, bool is_aligned,
                const std::function<bool(const Record&)>& visit) const;
  char FindSeparator() const;
  bool LooksAligned() const;
  void CheckQuotes(int64_t line) const;

  std::string path_;
  std::string text_;
  char separator_;
  bool is_aligned_;
  std::vector<Sample> samples_;
};

}  // namespace sheaf::mil
