#include "sheaf/mil/read/heading.h"

#include <algorithm>
#include <map>
#include <set>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/read/columns.h"

namespace sheaf::mil {
namespace {

/// The number of fields up to the last that holds something.
int Extent(const Sample& row) {
  const auto last = std::find_if(row.fields.rbegin(), row.fields.rend(),
                                 [](const std::string& field) { return !field.empty(); });
  return static_cast<int>(row.fields.rend() - last);
}

/// The extent of the rows with the commonest number of fields; of equals, the last to get there.
int WidthOf(std::span<const Sample> rows) {
  std::map<size_t, std::pair<int, int>> by_size;
  std::pair<int, int> best = {0, 0};
  for (const Sample& row : rows) {
    auto& [count, extent] = by_size[row.fields.size()];
    extent = std::max(extent, Extent(row));
    if (++count >= best.first) best = {count, extent};
  }
  return best.second;
}

Sample Padded(Sample row) {
  row.fields.emplace(row.fields.begin());
  return row;
}

/// What the first rows of a table look like.
class FirstRows {
 public:
  FirstRows(std::span<const Sample> rows, const ReadOptions& options)
      : rows_(rows), options_(options), width_(WidthOf(rows)), numeric_(width_) {
    for (const Sample& row : rows.subspan(rows.size() / 2)) {
      for (int c = 0; c < std::min(width_, Extent(row)); ++c)
        numeric_[c] += LooksLikeValue(row.fields[c]) ? 1 : IsMissing(row.fields[c]) ? 0 : -1;
    }
  }

  int width() const { return width_; }

  bool Fits(const Sample& row) const {
    return std::ssize(row.fields) >= width_ && Extent(row) <= width_;
  }

  /// Whether a row names the bag or the label column, with a word that is not data further down.
  bool NamesColumns(const Sample& row) const {
    for (int c = 0; Fits(row) && c < width_; ++c) {
      const auto same = [&](const Sample& other) {
        return Fits(other) && other.fields[c] == row.fields[c];
      };
      if (IsColumnName(row.fields[c], options_) && 4 * (std::ranges::count_if(rows_, same) - 1) <
                                                       std::max<int64_t>(std::ssize(rows_) - 1, 1))
        return true;
    }
    return false;
  }

  /// Whether a row has more words than numbers where the data has numbers.
  bool HasWordsForNumbers(const Sample& row) const {
    int words = 0;
    for (int c = 0; c < std::min(width_, Extent(row)); ++c) {
      if (numeric_[c] > 0 && !IsMissing(row.fields[c]))
        words += LooksLikeValue(row.fields[c]) ? -1 : 1;
    }
    return words > 0;
  }

  /// Whether a row is R's header, which has no field for the names that start the rows `below`.
  bool IsShortHeader(const Sample& row, std::span<const Sample> below) const {
    if (std::ssize(row.fields) + 1 != width_ || Extent(row) + 1 != width_ || below.empty() ||
        !Fits(below[0]) || NamesColumns(below[0]) || HasWordsForNumbers(below[0]))
      return false;
    std::set<std::string_view> names;
    for (const Sample& other : below) {
      if (IsFraction(other.fields[0]) || !names.insert(other.fields[0]).second) return false;
    }
    const Sample padded = Padded(row);
    return NamesColumns(padded) || (width_ > 2 && HasWordsForNumbers(padded));
  }

  bool IsTitle(const Sample& row) const {
    const auto filled = std::ssize(row.fields) - std::ranges::count(row.fields, "");
    if (filled < std::min(width_, 2)) return true;
    return !Fits(row) &&
           (2 * filled <= width_ || 2 * std::ranges::count_if(row.fields, LooksNumeric) < filled);
  }

 private:
  std::span<const Sample> rows_;
  const ReadOptions& options_;
  int width_;
  std::vector<int> numeric_;  ///< Each column's numbers, less its words.
};

/// Whether a row is 0, 1, 2 and so on after `skipped` empty fields, which is how pandas heads
/// columns without names.
bool CountsColumns(const Sample& row, int skipped) {
  for (int c = 0; c < Extent(row); ++c) {
    if (row.fields[c] != (c < skipped ? "" : std::to_string(c - skipped))) return false;
  }
  return Extent(row) > 3 - skipped;
}

}  // namespace

Heading FindHeading(const Table& table, const ReadOptions& options, Notices& notices) {
  const std::span<const Sample> rows = table.samples();
  const FirstRows looks(rows, options);
  const Sample* header = nullptr;
  bool is_named = false;
  size_t first = 0;
  for (; first < rows.size() && !is_named; ++first) {
    const Sample& row = rows[first];
    if (header == nullptr && options.header != false &&
        looks.IsShortHeader(row, rows.subspan(first + 1))) {
      header = &row;
      is_named = true;
      continue;
    }
    if (looks.IsTitle(row)) continue;
    if (!looks.Fits(row) || options.header == false) break;
    is_named = looks.NamesColumns(row);
    if (!is_named && !looks.HasWordsForNumbers(row) && (header != nullptr || !options.header))
      break;
    header = &row;
  }
  const bool is_numbered = header == nullptr && !options.header && first + 1 < rows.size() &&
                           CountsColumns(rows[first], 1) && !rows[first + 1].fields[0].empty();
  if (is_numbered) header = &rows[first++];
  if (first == rows.size())
    Place{table.path()}.Refuse("no row of data follows the heading; if there is no header, pass ",
                               Setting{"no_header"});
  if (header == nullptr && !options.header && CountsColumns(rows[first], 0)) {
    Place{table.path(), rows[first].line}.Refuse(
        "this row could number the columns or be data; pass ", Setting{"header"}, " or ",
        Setting{"no_header"});
  }

  Heading heading;
  heading.width = looks.width();
  heading.line = (header != nullptr ? *header : rows[first]).line;
  heading.rows = rows.subspan(first);
  for (const Sample& row : rows.first(first)) {
    const Place place{table.path(), row.line};
    if (&row == header) {
      const Sample names = looks.Fits(row) ? row : Padded(row);
      for (int c = 0; c < heading.width && !is_numbered; ++c)
        heading.names.push_back(NameFrom(names.fields[c], place));
      heading.has_row_names =
          names.fields[0].empty() && std::ranges::none_of(heading.rows, [](const Sample& below) {
            return IsFraction(below.fields[0]);
          });
    } else if (!looks.Fits(row) && (header == nullptr || header < &row) &&
               Extent(row) >= std::max(3, heading.width - 1)) {
      place.Refuse("there are ", row.fields.size(), " fields, but the rows below have ",
                   heading.width);
    } else {
      notices.Add("title", "line ", row.line, " is read as a title: ", Quoted(row.fields[0]));
    }
  }
  return heading;
}

}  // namespace sheaf::mil
