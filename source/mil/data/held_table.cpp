#include "sheaf/mil/data/held_table.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/data/screening.h"

namespace sheaf::mil {
namespace {

/// Turns the values of one column into what a table's cells would give: a number, or else a text.
class CellReader {
 public:
  /// A model may have `known` categories for it.
  CellReader(const std::vector<std::string>* texts, bool is_coded,
             const std::vector<std::string>* known)
      : texts_(texts), is_coded_(is_coded) {
    for (size_t i = 0; texts != nullptr && i < texts->size(); ++i) {
      const std::optional<bool> flag = ParseBoolean((*texts)[i]);
      numbers_.push_back(flag ? *flag : ParseNumber((*texts)[i]).value_or(NAN));
    }
    for (size_t i = 0; known != nullptr && i < known->size(); ++i) {
      if (const std::optional<double> number = ParseNumber((*known)[i]))
        spellings_.emplace(*number, (*known)[i]);
    }
  }

  /// It is not finite if the cell counts as a text.
  double NumberOf(double value) const {
    if (is_coded_) return NAN;
    return texts_ == nullptr ? value : value >= 0 ? numbers_[static_cast<size_t>(value)] : NAN;
  }

  /// A number has no spelling of its own, so it gets that of the category with its value.
  const std::string& TextOf(double value) {
    if (texts_ != nullptr) return value >= 0 ? (*texts_)[static_cast<size_t>(value)] : missing_;
    if (std::isnan(value)) return missing_;
    if (const auto known = spellings_.find(value); known != spellings_.end()) return known->second;
    const auto narrow = static_cast<float>(value);
    return spellings_[value] =
               narrow == value && value != std::floor(value) ? Spell(narrow) : Spell(value);
  }

 private:
  const std::vector<std::string>* texts_;
  bool is_coded_;
  std::vector<double> numbers_;
  std::map<double, std::string> spellings_;
  std::string missing_;
};

std::vector<CellReader> ReadersOf(const HeldRows& rows, const Columns& columns,
                                  const FeatureOptions& options) {
  const std::set<int> coded(columns.coded.begin(), columns.coded.end());
  std::vector<CellReader> readers;
  for (const int column : columns.features) {
    const bool has_texts = !rows.fields.empty() && !rows.fields[column].texts.empty();
    const bool is_known =
        options.expected && options.expected->categories.contains(std::ssize(readers));
    readers.emplace_back(
        has_texts ? &rows.fields[column].texts : nullptr, coded.contains(column),
        is_known ? &options.expected->categories.at(std::ssize(readers)) : nullptr);
  }
  return readers;
}

/// Calls `visit(bag, cells)` for each row in turn, with the values of the `wanted` columns.
void ForEachRow(const HeldRows& rows, const std::vector<int>& wanted,
                const std::function<void(int64_t, const std::vector<double>&)>& visit) {
  std::vector<double> cells(wanted.size());
  for (int64_t bag = 0; bag < std::ssize(rows.matrices); ++bag) {
    const XTensor matrix = Cast(rows.matrices[bag], DataType::Float64);
    for (int64_t r = 0; r < matrix.dim(0); ++r) {
      const double* const row = matrix.data<double>() + r * matrix.dim(1);
      for (size_t f = 0; f < wanted.size(); ++f) cells[f] = row[wanted[f]];
      visit(bag, cells);
    }
  }
  if (rows.fields.empty()) return;
  std::vector<XTensor> held;
  std::vector<const double*> columns;
  columns.reserve(wanted.size());
  for (const int column : wanted)
    columns.push_back(
        held.emplace_back(Cast(rows.fields[column].values, DataType::Float64)).data<double>());
  for (int64_t bag = 0; bag < std::ssize(rows.members); ++bag) {
    for (const int64_t r : rows.members[bag]) {
      for (size_t f = 0; f < wanted.size(); ++f) cells[f] = columns[f][r];
      visit(bag, cells);
    }
  }
}

}  // namespace

void FillTable(const HeldRows& rows, const FeatureOptions& options, Cohort& data,
               Notices& notices) {
  Features features(data, options, {});
  const std::vector<int> columns = data.schema.columns.features;
  std::vector<CellReader> readers = ReadersOf(rows, data.schema.columns, options);
  size_t count = 0;
  for (const XTensor& matrix : rows.matrices) count += matrix.dim(0);
  for (const Indices& members : rows.members) count += members.size();
  features.Reserve(count * columns.size());
  Indices keys;
  FeatureRows row(columns.size());
  ForEachRow(rows, columns, [&](int64_t bag, const std::vector<double>& cells) {
    row.values.clear();
    row.large.clear();
    for (size_t f = 0; f < cells.size(); ++f) {
      if (!row.Add(f, readers[f].NumberOf(cells[f])))
        features.AddText(columns[f], readers[f].TextOf(cells[f]), std::ssize(keys), bag, 0);
    }
    features.Add(row);
    keys.push_back(bag);
  });
  SetTable(data, features.Numbers(), keys);
  const std::set<int> left_out =
      options.expected ? std::set<int>() : ScreenColumns(data, {}, &features, options, notices);
  std::move(features).Finish(left_out, notices);
}

}  // namespace sheaf::mil
