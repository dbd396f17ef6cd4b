#include "mil/table.h"

#include <csv.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>
#include <utility>

namespace mil {
namespace {

/// What libcsv's callbacks fill. They must not throw, so records are handed on between calls.
struct Collector {
  Record record;
  bool complete = false;
};

void AddField(void* text, size_t size, void* collector) {
  static_cast<Collector*>(collector)->record.fields.emplace_back(
      std::string_view(static_cast<const char*>(text), size));
}

void EndRecord(int /*terminator*/, void* collector) {
  static_cast<Collector*>(collector)->complete = true;
}

}  // namespace

Table::Table(const std::string& path) : path_(path) {
  std::ifstream file(path, std::ios::binary);
  std::ostringstream contents;
  errno = file ? 0 : errno;
  if (!(contents << file.rdbuf()))
    Refuse(0, errno != 0 ? std::strerror(errno) : "the file is empty");
  text_ = std::move(contents).str();
  if (text_.find('\0') != std::string::npos) {
    Refuse(0, "this is not UTF-8 text, as it holds zero bytes; save it as UTF-8 CSV");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());

  // The separator is the one that leaves the most numbers in the first records. Decimal commas
  // leave numbers when cut at commas too, but fewer.
  constexpr int kSampledRecords = 20;
  int64_t most = 0;
  char best = ',';
  for (const char separator : {';', '\t', '|', ','}) {
    separator_ = separator;
    int64_t numbers = 0;
    int records = 0;
    Parse(separator, [&](const Record& record) {
      for (const std::string& field : record.fields) numbers += Number(field).has_value();
      return ++records < kSampledRecords;
    });
    if (numbers > most) best = separator;
    most = std::max(most, numbers);
  }
  separator_ = best;
}

int64_t Table::Parse(char separator, const std::function<bool(const Record&)>& visit) const {
  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> guard(&parser, csv_free);
  csv_set_delim(&parser, separator);
  Collector collector;
  Record& record = collector.record;
  const auto hand_on = [&] {
    if (!std::exchange(collector.complete, false)) return true;
    const bool blank = std::all_of(record.fields.begin(), record.fields.end(),
                                   [](const std::string& field) { return field.empty(); });
    const bool more = blank || visit(record);
    record.fields.clear();
    return more;
  };
  for (auto start = text_.begin(); start != text_.end();) {
    auto end = std::find_if(start, text_.end(), [](char c) { return c == '\n' || c == '\r'; });
    if (end != text_.end() && *end++ == '\r' && end != text_.end() && *end == '\n') ++end;
    ++record.line;
    const size_t size = end - start;
    if (csv_parse(&parser, &*start, size, AddField, EndRecord, &collector) != size)
      return record.line;
    if (!hand_on()) return 0;
    start = end;
  }
  if (csv_fini(&parser, AddField, EndRecord, &collector) != 0) return record.line;
  hand_on();
  return 0;
}

void Table::ForEach(const std::function<void(const Record&)>& visit) const {
  const int64_t line = Parse(separator_, [&](const Record& record) {
    visit(record);
    return true;
  });
  if (line != 0) Refuse(line, "a quote is misplaced or never closed");
}

std::optional<double> Table::Number(std::string_view field) const {
  std::string with_point;
  if (separator_ != ',' && field.find(',') != std::string_view::npos) {
    with_point = field;
    std::replace(with_point.begin(), with_point.end(), ',', '.');
    field = with_point;
  }
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc() || end != field.data() + field.size()) return std::nullopt;
  return value;
}

bool Table::CouldBeGrouped(std::string_view field) const {
  if (separator_ == ',') return false;
  if (field.starts_with('-') || field.starts_with('+')) field.remove_prefix(1);
  const size_t mark = field.find_first_not_of("0123456789");
  return mark >= 1 && mark <= 3 && field[0] != '0' && field.size() == mark + 4 &&
         (field[mark] == '.' || field[mark] == ',') &&
         field.find_first_of("eE") == std::string_view::npos;
}

void Table::Refuse(int64_t line, const std::string& cause) const {
  throw InputError(path_ + (line != 0 ? ":" + std::to_string(line) : "") + ": " + cause);
}

}  // namespace mil
