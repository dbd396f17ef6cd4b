// A table's features: numbers, missing values, and words, which become categories.
#pragma once

#include <cmath>
#include <memory>
#include <unordered_map>

#include "sheaf/mil/data/facts.h"

namespace sheaf::mil {

/// The features of some rows, as far as they are numbers.
struct FeatureRows {
  explicit FeatureRows(size_t features) : has_numbers(features) {}

  /// Adds the next value. Returns whether it is a finite Float32; otherwise its text must follow.
  bool Add(size_t feature, double value) {
    constexpr double kLargestExact = 1 << 24;
    if (std::abs(value) > kLargestExact) large.emplace_back(values.size(), value);
    const bool is_finite = std::isfinite(static_cast<float>(value));
    // Adding 0 turns -0 into 0, so that equal rows have equal bytes.
    values.push_back(is_finite ? static_cast<float>(value) + 0.0F : NAN);
    if (is_finite) has_numbers[feature] = 1;
    return is_finite;
  }

  std::vector<float> values;  ///< Row by row.
  /// Those that a float may round though they are whole, as ids are, by their places there.
  std::vector<std::pair<size_t, double>> large;
  std::vector<char> has_numbers;  ///< For each feature.
};

/// No column is refused while rows are added, as it may yet turn out to be no feature.
class Features {
 public:
  /// A model's schema decides which features have categories, and what they are.
  Features(Cohort& data, const FeatureOptions& options, std::vector<bool> is_nominal);

  void Reserve(size_t values) { values_->reserve(values); }

  /// Adds some rows' numbers. Their texts come one at a time, in the order of the rows.
  void Add(const FeatureRows& added);
  void AddText(int column, const std::string& field, int64_t row, int64_t bag, int64_t line);

  /// `[rows, columns]`, with NaN for words. What follows needs this to be the data's table.
  XTensor Numbers() const;

  std::vector<Fact> Facts() const;
  /// The columns that number or name the rows.
  std::vector<int> RowIds() const;

  /// Completes the schema, and a table in which a feature with categories has a 1 or a 0 for each.
  /// All the columns that cannot be features are refused together.
  void Finish(const std::set<int>& left_out, Notices& notices) &&;

 private:
  struct Words {
    int CodeAt(int64_t row) const { return row < std::ssize(codes) ? codes[row] : -1; }

    std::unordered_map<std::string, int> code_of;
    // By code:
    std::vector<std::string> texts;
    Indices lines, bags;  ///< Where it first appears.
    Indices rows;         ///< How many have it.

    std::vector<int> codes;    ///< By row, or -1.
    bool is_shared = false;    ///< Whether two bags have a word in common.
    bool is_abridged = false;  ///< Whether there were too many for categories or for the bags.
  };

  /// Why a column cannot be a feature.
  struct Fault {
    int column;
    int64_t line;
    std::string cause;
    bool may_be_coded = false;
  };

  const Columns& columns() const { return data_.schema.columns; }
  int64_t sources() const { return std::ssize(has_numbers_); }
  int64_t rows() const { return std::ssize(*values_) / sources(); }
  double NumberAt(int64_t row, int64_t feature) const;
  std::optional<Fact> FactOfWords(int64_t feature, const Words& words) const;
  bool NamesRows(int64_t feature) const;
  std::optional<Fault> FaultOf(int64_t feature, const Words& words) const;
  [[noreturn]] void Refuse(const std::vector<Fault>& faults) const;
  std::vector<int> Settle(int64_t feature, std::vector<std::string>& names, Notices& notices);

  Cohort& data_;
  const FeatureOptions& options_;
  std::vector<bool> is_nominal_, is_coded_;  ///< By column.
  Indices feature_of_;                       ///< The same.
  std::vector<char> has_numbers_;            ///< By feature.
  Indices missing_;                          ///< The same.
  std::shared_ptr<std::vector<float>> values_ = std::make_shared<std::vector<float>>();
  std::vector<std::unique_ptr<Words>> words_;  ///< For those features that have some.
  std::vector<std::vector<double>> large_;     ///< By feature and row, what a float would round.
};

}  // namespace sheaf::mil
