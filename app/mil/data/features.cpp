#include "mil/data/features.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <memory>

#include "mil/data/columns.h"
#include "mil/data/split.h"

namespace mil {
namespace {

constexpr size_t kMostCategories = 100;
constexpr int64_t kMostAddedValues = 1 << 30;

/// What starts otherwise, as 12 mg, <5, $3 and #REF! do, is more likely a spoilt number.
bool IsWord(std::string_view field) {
  const auto first = static_cast<unsigned char>(field[0]);
  return (first >= 0x80 ? field.find_first_of("0123456789") == std::string_view::npos
                        : std::isalpha(first) != 0) &&
         !ParseNumber(field);
}

}  // namespace

Features::Features(Dataset& data, const ReadOptions& options, std::vector<bool> is_nominal)
    : data_(data),
      options_(options),
      is_nominal_(std::move(is_nominal)),
      is_coded_(columns().count),
      feature_of_(columns().count, -1),
      has_numbers_(columns().features.size()) {
  const std::vector<int>& features = columns().features;
  std::vector<int>& coded = data.schema.columns.coded;
  is_nominal_.resize(columns().count);
  for (int64_t f = 0; f < std::ssize(features); ++f) {
    feature_of_[features[f]] = f;
    if (!columns().names.empty()) data.schema.features.push_back(columns().names[features[f]]);
  }
  if (options.expected) {
    coded.clear();
    for (const auto& [feature, names] : options.expected->categories) {
      if (feature < std::ssize(features)) coded.push_back(features[feature]);
    }
  }
  for (const int column : coded) {
    is_coded_[column] = true;
    if (feature_of_[column] >= 0) words_[feature_of_[column]];
  }
}

void Features::Refuse(int column, const std::string& field, int64_t line) const {
  const Place place{data_.path, line};
  const std::string what =
      Text(ColumnName(columns(), column), " holds ", Quoted(field), ", which is not ");
  if (PartNamed(field))
    place.Refuse(what, "a number; to keep test bags out of training, pass --split-column ",
                 column + 1, ", or to use every bag --ignore-column ", column + 1);
  const bool is_number = NumberReader(options_.decimal, ',').Read(field, line).has_value();
  place.Refuse(
      what, is_number ? "a finite Float32" : "a number", "; correct it, ",
      !is_number && LooksNumeric(field) ? "name the decimal mark with --decimal, " : "",
      "or pass --ignore-column ", column + 1,
      options_.expected || LooksNumeric(field) ? "" : Text(" or --category-column ", column + 1));
}

void Features::Add(const Stretch& stretch) {
  values_.insert(values_.end(), stretch.values.begin(), stretch.values.end());
  std::ranges::transform(has_numbers_, stretch.has_numbers, has_numbers_.begin(), std::bit_or());
  for (const auto& [feature, words] : words_) {
    if (has_numbers_[feature] != 0) Refuse(columns().features[feature], words.first, words.line);
  }
}

void Features::AddText(int column, const std::string& field, int64_t row, int64_t bag,
                       int64_t line) {
  const int64_t feature = feature_of_[column];
  if (feature < 0) return;
  if (is_coded_[column] && is_nominal_[column] ? field == "?" : IsMissing(field)) {
    ++data_.missing;
    return;
  }
  if (!is_coded_[column] &&
      (options_.expected || has_numbers_[feature] != 0 || !IsWord(field) || PartNamed(field)))
    Refuse(column, field, line);
  Words& words = words_[feature];
  if (words.line == 0) words = {{}, false, field, line};
  const auto [use, is_new] =
      words.uses.try_emplace(field, Words::Use{static_cast<int>(words.uses.size()), bag});
  if (is_new) NameFrom(field, {data_.path, line});
  if (words.uses.size() > kMostCategories && !options_.expected)
    Place{data_.path, line}.Refuse(
        ColumnName(columns(), column), " holds more than ", kMostCategories,
        " different texts, which are too many for categories; pass --ignore-column ", column + 1,
        ", or give it to another flag");
  words.is_shared = words.is_shared || use->second.bag != bag;
  values_[row * columns().features.size() + feature] = static_cast<float>(use->second.code);
}

/// Sets a feature's categories, and returns each code's place among them, or -1.
std::vector<int> Features::Settle(int64_t feature, const Words& words, Notices& notices) {
  const int column = columns().features[feature];
  std::vector<std::string>& names = data_.schema.categories[feature];
  if (options_.expected) {
    names = options_.expected->categories.at(feature);
  } else if (words.uses.empty()) {
    Place{data_.path}.Refuse(ColumnName(columns(), column),
                             " holds no categories; pass --ignore-column ", column + 1);
  } else if (!words.is_shared && !is_coded_[column]) {
    Place{data_.path, words.line}.Refuse(
        ColumnName(columns(), column), " holds texts such as ", Quoted(words.first),
        " that no two bags share, so they are names and not categories; pass --ignore-column ",
        column + 1, ", or give it to another flag");
  } else {
    for (const auto& use : words.uses) names.push_back(use.first);
    notices.Add("categories", ColumnName(columns(), column), " is read as ", names.size(),
                " categories, such as ", Quoted(names[0]), "; --ignore-column ", column + 1,
                " leaves it out");
  }
  std::vector<int> places(words.uses.size(), -1);
  std::vector<std::string> unknown;
  for (const auto& [name, use] : words.uses) {
    const auto at = std::ranges::lower_bound(names, name);
    if (at != names.end() && *at == name) {
      places[use.code] = static_cast<int>(at - names.begin());
    } else {
      unknown.push_back(name);
    }
  }
  if (!unknown.empty())
    notices.Add("unseen_categories", ColumnName(columns(), column), " has ", unknown.size(),
                " categories that the model has not seen, such as ", Quoted(unknown[0]),
                "; they count as missing");
  return places;
}

sheaf::XTensor Features::Finish(Notices& notices) && {
  const int64_t sources = std::ssize(columns().features), rows = std::ssize(values_) / sources;
  std::vector<std::vector<int>> places(sources);
  Indices counts(sources);
  int64_t width = sources;
  for (const auto& [feature, words] : words_) {
    places[feature] = Settle(feature, words, notices);
    counts[feature] = std::ssize(data_.schema.categories[feature]);
    width += counts[feature] - 1;
  }
  if (rows * (width - sources) > kMostAddedValues)
    Place{data_.path}.Refuse(
        "the categories stand for more than 2^30 values; leave some out with --ignore-column");
  const auto table = std::make_shared<std::vector<float>>(std::move(values_));
  if (!words_.empty()) {
    std::vector<float> wide;
    wide.reserve(rows * width);
    for (int64_t at = 0; at < std::ssize(*table); ++at) {
      const int64_t feature = at % sources;
      const float value = (*table)[at];
      if (counts[feature] == 0) {
        wide.push_back(value);
        continue;
      }
      const int place = std::isnan(value) ? -1 : places[feature][static_cast<int>(value)];
      data_.missing += !std::isnan(value) && place < 0;
      for (int c = 0; c < counts[feature]; ++c)
        wide.push_back(place < 0 ? NAN : static_cast<float>(c == place));
    }
    *table = std::move(wide);
  }
  return sheaf::Wrap(table->data(), {rows, width}, sheaf::Device::Cpu(), table);
}

}  // namespace mil
