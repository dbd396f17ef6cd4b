#include "mil/data/table.h"

#include <csv.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <utility>

#include "mil/data/numbers.h"

namespace mil {
namespace {

constexpr size_t kSampledRows = 1000;
constexpr size_t kSampledFields = 200000;
constexpr int kRowsForSeparator = 50;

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

  /// Takes a whole line whose fields need no unquoting or trimming, several times as fast as
  /// libcsv.
  bool TakePlain(std::string_view line, char separator) {
    for (const char special : {'"', ' ', '\t'}) {
      if (special != separator && line.find(special) != std::string_view::npos) return false;
    }
    line = line.substr(0, line.find_last_not_of("\r\n") + 1);
    for (auto start = line.begin();;) {
      const auto end = std::find(start, line.end(), separator);
      used += record.fields.emplace_back(start, end).size();
      if (end == line.end()) return complete = true;
      start = end + 1;
    }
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

std::string ReadText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  // Growing would copy the text several times. A pipe has no size.
  std::error_code sizeless;
  const uintmax_t size = std::filesystem::file_size(path, sizeless);
  std::ostringstream contents(std::string(sizeless ? 0 : size, ' '));
  errno = file ? 0 : errno;
  if (!(contents << file.rdbuf()))
    Place{path}.Refuse(errno != 0 ? std::strerror(errno) : "the file is empty");
  std::string text = std::move(contents).str();
  if (text.find('\0') != std::string::npos)
    Place{path}.Refuse("this is not UTF-8 text, as it holds zero bytes; save it as UTF-8 CSV");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

std::string_view TakeLine(std::string_view& text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it ends where a std::string does.
  const size_t end = std::strcspn(text.data(), "\r\n");
  const std::string_view line =
      text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  text.remove_prefix(line.size());
  return line;
}

Table::Table(std::string path, std::string text, std::optional<char> separator)
    : path_(std::move(path)), text_(std::move(text)) {
  // Decimal commas leave numbers when cut at commas too, but fewer. A table of words has none, and
  // is judged by its fields.
  std::pair<int64_t, int64_t> most = {0, 0};
  for (const char candidate : {';', '\t', '|', ',', ' '}) {
    std::pair<int64_t, int64_t> found = {0, 0};
    int rows = 0;
    Parse(candidate, [&](const Record& record) {
      if (record.fields.size() > 1)
        found.first += std::ranges::count_if(record.fields, LooksNumeric);
      found.second += record.fields.size() > 1;
      return ++rows < kRowsForSeparator;
    });
    // Names and titles hold spaces and numbers too, so a space must do far better.
    if (candidate == ' ' ? 2 * most.second < found.second : found > most) {
      separator_ = candidate;
      most = found;
    }
  }
  separator_ = separator.value_or(separator_);

  size_t fields = 0;
  CheckQuotes(Parse(separator_, [&](const Record& record) {
    samples_.push_back({record.line, {record.fields.begin(), record.fields.end()}});
    fields += record.fields.size();
    return samples_.size() < (fields < kSampledFields ? kSampledRows : kRowsForSeparator);
  }));
  if (samples_.empty()) Place{path_}.Refuse("the file holds only blank rows");
}

int64_t Table::Parse(char separator, const std::function<bool(const Record&)>& visit) const {
  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> guard(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, size_t{1} << 16);
  PendingRow row;
  size_t fed = 0;
  const auto hand_on = [&] {
    if (!std::exchange(row.complete, false)) return true;
    const bool more = row.used == 0 || visit(row.record);
    row.record.fields.clear();
    row.used = fed = 0;
    return more;
  };
  int64_t number = 0;
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = TakeLine(rest);
    ++number;
    if (fed == 0) row.record.line = number;
    if (fed == 0 && line.find_first_not_of(" \t\r\n") == std::string_view::npos) continue;
    if (fed != 0 || !row.TakePlain(line, separator)) {
      row.Reserve(fed += line.size());
      if (csv_parse(&parser, line.data(), line.size(), PendingRow::AddField, PendingRow::End,
                    &row) != line.size())
        return row.record.line;
    }
    if (!hand_on()) return 0;
  }
  if (csv_fini(&parser, PendingRow::AddField, PendingRow::End, &row) != 0) return row.record.line;
  hand_on();
  return 0;
}

void Table::CheckQuotes(int64_t line) const {
  if (line != 0) Place{path_, line}.Refuse("a quote is misplaced or never closed");
}

void Table::ForEach(const std::function<void(const Record&)>& visit) const {
  CheckQuotes(Parse(separator_, [&](const Record& record) {
    visit(record);
    return true;
  }));
}

}  // namespace mil
