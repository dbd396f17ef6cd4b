#include "mil/data/stretch.h"

#include <algorithm>
#include <cmath>

namespace mil {

Stretch::Stretch(std::string_view file, const Columns& layout, NumberReader reader)
    : path(file),
      columns(&layout),
      described(layout.Described()),
      has_numbers(layout.features.size()),
      numbers(std::move(reader)) {
  described.insert(described.end(), layout.spare.begin(), layout.spare.end());
  std::vector<char> by_column(layout.count);
  for (const int column : layout.coded) by_column[column] = 1;
  for (const int column : layout.features) is_coded.push_back(by_column[column]);
}

void Stretch::Add(const Record& record, bool opens_bag, bool has_values) {
  constexpr double kLargestExact = 1 << 24;
  const std::vector<std::string_view>& fields = record.fields;
  if (std::ssize(fields) < columns->count ||
      !std::all_of(fields.begin() + columns->count, fields.end(),
                   [](std::string_view field) { return field.empty(); }))
    Place{path, record.line}.Refuse("there are ", fields.size(),
                                    " fields, but the other rows have ", columns->count);
  const auto read = [&](std::string_view field) {
    if (const std::optional<double> value = numbers.Read(field, record.line)) {
      if (std::abs(*value) > kLargestExact) large.emplace_back(values.size(), *value);
      return static_cast<float>(*value);
    }
    const std::optional<bool> flag = ParseBoolean(field);
    return flag ? static_cast<float>(*flag) : NAN;
  };
  for (size_t f = 0; has_values && f < columns->features.size(); ++f) {
    const int column = columns->features[f];
    const float value = is_coded[f] != 0 ? NAN : read(fields[column]);
    if (std::isfinite(value)) {
      // Adding 0 turns -0 into 0, so that equal rows have equal bytes.
      values.push_back(value + 0.0F);
      has_numbers[f] = 1;
    } else {
      values.push_back(NAN);
      texts.emplace_back(column, fields[column]);
    }
  }
  for (const int column : described) texts.emplace_back(column, fields[column]);
  rows.push_back({record.line, texts.size(), has_values, opens_bag});
}

}  // namespace mil
