#include "sheaf/mil/read/stretch.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {

Stretch::Stretch(std::string_view file, const Columns& layout, NumberReader reader)
    : path(file),
      columns(&layout),
      described(layout.Described()),
      numbers(std::move(reader)),
      features(layout.features.size()) {
  described.insert(described.end(), layout.spare.begin(), layout.spare.end());
  std::vector<char> by_column(layout.count);
  for (const int column : layout.coded) by_column[column] = 1;
  for (const int column : layout.features) is_coded.push_back(by_column[column]);
}

void Stretch::Add(const Record& record, bool opens_bag, bool has_values) {
  const std::vector<std::string_view>& fields = record.fields;
  if (std::ssize(fields) < columns->count ||
      !std::all_of(fields.begin() + columns->count, fields.end(),
                   [](std::string_view field) { return field.empty(); }))
    Place{path, record.line}.Refuse("there are ", fields.size(),
                                    " fields, but the other rows have ", columns->count);
  const auto read = [&](std::string_view field) -> double {
    if (const std::optional<double> value = numbers.Read(field, record.line)) return *value;
    const std::optional<bool> flag = ParseBoolean(field);
    return flag ? static_cast<double>(*flag) : NAN;
  };
  for (size_t f = 0; has_values && f < columns->features.size(); ++f) {
    const int column = columns->features[f];
    if (!features.Add(f, is_coded[f] != 0 ? NAN : read(fields[column])))
      texts.emplace_back(column, fields[column]);
  }
  for (const int column : described) texts.emplace_back(column, fields[column]);
  const auto coordinate = [&](int column) -> double {
    if (!has_values || IsMissing(fields[column])) return NAN;
    if (const std::optional<double> value = numbers.Read(fields[column], record.line))
      return *value;
    Place{path, record.line}.Refuse(ColumnName(*columns, column), " holds ", Quoted(fields[column]),
                                    ", which is no coordinate; check ", Setting{"x_column"},
                                    " and ", Setting{"y_column"});
  };
  if (columns->has_places())
    places.push_back({coordinate(columns->place[0]), coordinate(columns->place[1])});
  if (columns->stratum != Columns::kNone) strata.emplace_back(fields[columns->stratum]);
  rows.push_back({record.line, texts.size(), has_values, opens_bag});
}

}  // namespace sheaf::mil
