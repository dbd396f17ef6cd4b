#include "mil/data/arff.h"

#include <algorithm>
#include <deque>

#include "mil/data/collector.h"
#include "mil/data/columns.h"

namespace mil {
namespace {

std::string_view Trimmed(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

/// The lines that are neither blank nor comments.
class Lines {
 public:
  Lines(std::string_view path, const std::string& text) : place_{path}, rest_(text) {}

  /// Empty at the end.
  std::string_view Next() {
    while (!rest_.empty()) {
      const std::string_view line = Trimmed(TakeLine(rest_));
      ++place_.line;
      if (!line.empty() && line[0] != '%') return line;
    }
    return {};
  }

  const Place& place() const { return place_; }

 private:
  Place place_;
  std::string_view rest_;
};

/// Cuts lines into values, and holds the text of those that were in quotes.
class Values {
 public:
  explicit Values(const Place& place) : place_(place) {}

  /// Takes a quoted value, or the text before the first of `stops`, from the front of `text`.
  std::string_view Take(std::string_view& text, std::string_view stops) {
    text = Trimmed(text);
    if (text.starts_with('"') || text.starts_with('\'')) return Unquote(text);
    const size_t size = std::ranges::find_first_of(text, stops) - text.begin();
    const std::string_view value = Trimmed(text.substr(0, size));
    text.remove_prefix(size);
    return value;
  }

  /// Appends the values between commas; a comma at the end starts none.
  void Split(std::string_view text, std::vector<std::string_view>& values) {
    while (!text.empty()) {
      values.push_back(Take(text, ",%"));
      text = Trimmed(text);
      if (text.empty() || text[0] == '%') return;
      if (text[0] != ',') place_.Refuse("a comma is missing before ", Quoted(text));
      text.remove_prefix(1);
    }
  }

 private:
  std::string_view Unquote(std::string_view& text) {
    std::string& value = held_.emplace_back();
    for (size_t i = 1; i < text.size(); ++i) {
      char c = text[i];
      if (c == text[0]) {
        text.remove_prefix(i + 1);
        return value;
      }
      if (c == '\\' && i + 1 < text.size()) {
        c = text[++i];
        c = c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c;
      }
      value += c;
    }
    place_.Refuse("a quote is never closed");
  }

  const Place& place_;
  std::deque<std::string> held_;
};

/// The attributes, with those of the relational one in its place, from `begin` to `end`.
struct Attributes {
  Heading heading;
  int begin = -1;
  int end = -1;
};

Attributes ReadAttributes(Lines& lines, std::ostream& notes) {
  Attributes found;
  int& count = found.heading.width;
  for (std::string_view line = lines.Next();; line = lines.Next()) {
    const Place& place = lines.place();
    if (line.empty()) place.Refuse("the file ends before @data");
    Values values(place);
    const std::string keyword = Lower(values.Take(line, " \t%"));
    const bool is_inside = found.begin >= 0 && found.end < 0;
    if (keyword == "@data") break;
    if (keyword == "@end" && is_inside) {
      found.end = count;
    } else if (keyword == "@attribute") {
      const std::string name = NameFrom(values.Take(line, " \t{"), place);
      const std::string type = Lower(values.Take(line, " \t%"));
      if (type == "relational") {
        if (found.begin >= 0) place.Refuse("there can be only one relational attribute");
        found.begin = count;
        continue;
      }
      if (is_inside && type != "numeric" && type != "real" && type != "integer")
        notes << "attribute " << Quoted(name)
              << " is not declared numeric; as a feature, its values are read as numbers\n";
      found.heading.names.push_back(name);
      ++count;
    } else if (keyword != "@relation") {
      place.Refuse("@attribute or @data should stand here, not ", Quoted(keyword));
    }
  }
  if (found.begin < 1 || found.end <= found.begin)
    lines.place().Refuse(
        "the attributes must be a bag's id, a relational attribute up to its @end, and the class");
  return found;
}

}  // namespace

bool IsArff(const std::string& text) {
  constexpr std::string_view kStart = "@relation";
  return Lower(Lines("", text).Next().substr(0, kStart.size())) == kStart;
}

Dataset ReadArff(const std::string& path, const std::string& text, const ReadOptions& options,
                 std::ostream& notes) {
  Lines lines(path, text);
  const Place& place = lines.place();
  const auto [heading, begin, end] = ReadAttributes(lines, notes);
  Columns declared;
  declared.roles[kBag] = 0;
  if (end < heading.width) declared.roles[kLabel] = heading.width - 1;
  Collector collector(path, ChooseColumns(heading, options, {path}, notes, declared), options, ',');

  const int outer_count = heading.width - (end - begin) + 1;
  std::map<std::string, int64_t> line_of;
  int64_t weighted = 0;
  for (std::string_view line = lines.Next(); !line.empty(); line = lines.Next()) {
    if (line[0] == '{')
      place.Refuse("sparse ARFF is not read; save the file with Weka's SparseToNonSparse filter");
    Values values(place);
    std::vector<std::string_view> outer;
    values.Split(line, outer);
    if (std::ssize(outer) == outer_count + 1 && outer.back().starts_with('{')) {
      outer.pop_back();
      ++weighted;
    }
    if (std::ssize(outer) != outer_count)
      place.Refuse("there are ", outer.size(), " values, but ", outer_count, " attributes");
    if (const auto [first, is_new] = line_of.emplace(outer[0], place.line); !is_new)
      place.Refuse("bag ", Quoted(outer[0]), " is also on line ", first->second);
    std::string_view rows = Trimmed(outer[begin]);
    if (IsMissing(rows)) place.Refuse("bag ", Quoted(outer[0]), " has no rows");
    for (Record record{place.line, {}}; !rows.empty();) {
      const std::string_view row = rows.substr(0, rows.find('\n'));
      rows = Trimmed(rows.substr(row.size()));
      record.fields.assign(outer.begin(), outer.begin() + begin);
      values.Split(row, record.fields);
      if (std::ssize(record.fields) != end) {
        place.Refuse("a row of bag ", Quoted(outer[0]), " has ", std::ssize(record.fields) - begin,
                     " values, but there are ", end - begin, " attributes");
      }
      record.fields.insert(record.fields.end(), outer.begin() + begin + 1, outer.end());
      collector.Add(record);
    }
  }
  if (weighted != 0)
    notes << weighted << " bags have a {weight}, which is not used: every bag counts the same\n";
  Dataset data = std::move(collector).Finish(notes);
  data.format = "relational ARFF";
  return data;
}

}  // namespace mil
