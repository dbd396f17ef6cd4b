#include "sheaf/mil/data/schema.h"

#include <algorithm>
#include <cctype>

namespace sheaf::mil {

std::vector<int> Columns::labels() const {
  std::vector<int> all = more_labels;
  if (has(kLabel)) all.insert(all.begin(), roles[kLabel]);
  return all;
}

std::vector<int> Columns::Described() const {
  std::vector<int> all(roles.begin(), roles.end());
  all.insert(all.end(), more_labels.begin(), more_labels.end());
  all.insert(all.end(), splits.begin(), splits.end());
  std::erase(all, kNone);
  return all;
}

int64_t Schema::Sources() const {
  int64_t sources = width;
  for (const auto& feature : categories) sources -= std::ssize(feature.second) - 1;
  return sources;
}

int64_t Schema::SourceOf(int64_t input) const {
  for (const auto& [feature, names] : categories) {
    if (input > feature) input = std::max(feature, input - (std::ssize(names) - 1));
  }
  return input;
}

std::string PlainName(std::string_view name) {
  std::string plain = Lower(name);
  std::erase_if(plain,
                [](unsigned char c) { return std::isspace(c) != 0 || std::ispunct(c) != 0; });
  return plain;
}

std::string TitleOf(const Columns& columns, int column) {
  return columns.names.empty() || columns.names[column].empty() ? Text(column + 1)
                                                                : columns.names[column];
}

std::string ColumnName(const Columns& columns, int column) {
  return Text("column ", column + 1,
              columns.names.empty() ? "" : " (" + Quoted(columns.names[column]) + ")");
}

}  // namespace sheaf::mil
