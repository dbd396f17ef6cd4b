#include "sheaf/mil/read/table.h"

#include <csv.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

constexpr size_t kLongestRow = 1 << 24;
constexpr size_t kMostFields = 1 << 20;

/// Says when enough rows have been seen: fewer, the wider they are.
class Sampling {
 public:
  explicit Sampling(size_t most_rows) : most_rows_(most_rows) {}

  bool GoesOnAfter(const Record& record) {
    fields_ += record.fields.size();
    return ++rows_ < (fields_ < 200'000 ? most_rows_ : fields_ < 2'000'000 ? kFewRows : 4);
  }

  static constexpr size_t kFewRows = 50, kManyRows = 1000;

 private:
  size_t most_rows_, rows_ = 0, fields_ = 0;
};

/// Leaves one space between the fields of a line, and none around them.
class SpaceCollapser {
 public:
  std::string_view operator()(std::string_view line) {
    text_.clear();
    bool is_gap = false;
    for (const char c : line) {
      if (!is_quoted_ && (c == ' ' || c == '\t')) {
        is_gap = !text_.empty();
        continue;
      }
      if (std::exchange(is_gap, false) && c != '\r' && c != '\n') text_ += ' ';
      is_quoted_ = is_quoted_ != (c == '"');
      text_ += c;
    }
    return text_;
  }

 private:
  std::string text_;
  bool is_quoted_ = false;
};

/// What libcsv's callbacks fill. They must not throw, so rows are handed on between calls.
struct PendingRow {
  static void AddField(void* field, size_t size, void* self) {
    auto& row = *static_cast<PendingRow*>(self);
    std::copy_n(static_cast<const char*>(field), size, row.text.data() + row.used);
    row.record.fields.emplace_back(row.text.data() + row.used, size);
    row.used += size;
  }

  static void End(int /*terminator*/, void* self) {
    static_cast<PendingRow*>(self)->complete = true;
  }

  /// Makes room for `bytes` in all, and moves the fields so far with their text.
  void Reserve(size_t bytes) {
    if (bytes <= text.size()) return;
    std::vector<char> larger = text;
    larger.resize(2 * bytes);
    for (std::string_view& field : record.fields)
      field = {larger.data() + (field.data() - text.data()), field.size()};
    text = std::move(larger);
  }

  Record record;
  std::vector<char> text;
  size_t used = 0;
  bool complete = false;
};

}  // namespace

Table::Table(std::string path, std::string text, std::optional<char> separator)
    : path_(std::move(path)),
      text_(std::move(text)),
      separator_(separator ? *separator : FindSeparator()),
      is_aligned_(separator_ == ' ' && LooksAligned()) {
  Sampling sampling(Sampling::kManyRows);
  CheckQuotes(Parse(all(), separator_, is_aligned_, [&](const Record& record) {
    samples_.push_back({record.line, {record.fields.begin(), record.fields.end()}});
    return sampling.GoesOnAfter(record);
  }));
  if (samples_.empty()) Place{path_}.Refuse("the file holds only blank rows");
}

/// Decimal commas leave numbers when cut at commas too, but fewer. A table of words has none, and
/// is judged by its fields.
char Table::FindSeparator() const {
  char best = ',';
  std::pair<int64_t, int64_t> most = {0, 0};
  for (const char candidate : {';', '\t', '|', ',', ' '}) {
    std::pair<int64_t, int64_t> found = {0, 0};
    Sampling sampling(Sampling::kFewRows);
    Parse(all(), candidate, candidate == ' ', [&](const Record& record) {
      if (record.fields.size() > 1)
        found.first += std::ranges::count_if(record.fields, LooksNumeric);
      found.second += record.fields.size() > 1;
      return sampling.GoesOnAfter(record);
    });
    // Names and titles hold spaces and numbers too, so a space must do far better.
    if (candidate == ' ' ? 2 * most.second < found.second : found > most) {
      best = candidate;
      most = found;
    }
  }
  return best;
}

/// Two spaces may also enclose a missing value. The reading that gives more rows one width wins;
/// of equals, the one that does not leave most rows with a gap.
bool Table::LooksAligned() const {
  std::array<int, 2> alike = {};
  int gaps = 0;
  for (const bool is_aligned : {false, true}) {
    std::map<size_t, int> rows_of_width;
    Sampling sampling(Sampling::kManyRows);
    Parse(all(), ' ', is_aligned, [&](const Record& record) {
      const std::vector<std::string_view>& fields = record.fields;
      alike[is_aligned] = std::max(alike[is_aligned], ++rows_of_width[fields.size()]);
      gaps += std::find(fields.begin(), fields.end() - 1, "") != fields.end() - 1;
      return sampling.GoesOnAfter(record);
    });
  }
  return alike[1] > alike[0] || (alike[1] == alike[0] && 2 * gaps > alike[0]);
}

int64_t Table::Parse(const Lines& lines, char separator, bool is_aligned,
                     const std::function<bool(const Record&)>& visit) const {
  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> guard(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, size_t{1} << 16);
  PendingRow row;
  SpaceCollapser squeeze;
  size_t fed = 0;
  const auto hand_on = [&] {
    if (!std::exchange(row.complete, false)) return true;
    const bool more = row.used == 0 || visit(row.record);
    row.record.fields.clear();
    row.used = fed = 0;
    return more;
  };
  int64_t number = lines.before;
  for (std::string_view rest = lines.text; !rest.empty();) {
    std::string_view line = TakeLine(rest);
    const Place place{path_, ++number};
    if (line.size() > kLongestRow) place.Refuse("a row can have at most 16 MiB");
    if (fed + line.size() > kLongestRow) return row.record.line;
    if (is_aligned) line = squeeze(line);
    if (line.size() > kMostFields &&
        std::cmp_greater(std::ranges::count(line, separator), kMostFields))
      place.Refuse("a row can have at most 2^20 fields");
    if (fed == 0) row.record.line = number;
    if (fed == 0 && line.find_first_not_of(" \t\r\n") == std::string_view::npos) continue;

    row.Reserve(fed += line.size());
    if (csv_parse(&parser, line.data(), line.size(), PendingRow::AddField, PendingRow::End, &row) !=
        line.size())
      return row.record.line;
    if (!hand_on()) return 0;
  }
  if (csv_fini(&parser, PendingRow::AddField, PendingRow::End, &row) != 0) return row.record.line;
  hand_on();
  return 0;
}

void Table::CheckQuotes(int64_t line) const {
  if (line != 0) Place{path_, line}.Refuse("a quote is misplaced or never closed");
}

void Table::ForEach(const Lines& lines, const std::function<void(const Record&)>& visit) const {
  CheckQuotes(Parse(lines, separator_, is_aligned_, [&](const Record& record) {
    visit(record);
    return true;
  }));
}

}  // namespace sheaf::mil
