#include "mil/data/options.h"

#include <algorithm>

namespace mil {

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

}  // namespace mil
