// A table's features: numbers, missing values, and words, which become categories.
#pragma once

#include "mil/data/dataset.h"
#include "mil/data/stretch.h"

namespace mil {

class Features {
 public:
  /// A model's schema decides which features have categories, and what they are.
  Features(Dataset& data, const ReadOptions& options, std::vector<bool> is_nominal);

  void Reserve(size_t values) { values_.reserve(values); }

  /// Adds a stretch's values, whose texts then come one at a time.
  void Add(const Stretch& stretch);
  void AddText(int column, const std::string& field, int64_t row, int64_t bag, int64_t line);

  /// `[rows, width]`, in which a feature with categories has a 1 or a 0 for each.
  sheaf::XTensor Finish(Notices& notices) &&;

 private:
  struct Words {
    struct Use {
      int code;
      int64_t bag;  ///< The first that has it.
    };

    std::map<std::string, Use> uses;
    bool is_shared = false;  ///< Whether two bags have a word in common.
    std::string first;
    int64_t line = 0;
  };

  const Columns& columns() const { return data_.schema.columns; }
  [[noreturn]] void Refuse(int column, const std::string& field, int64_t line) const;
  std::vector<int> Settle(int64_t feature, const Words& words, Notices& notices);

  Dataset& data_;
  const ReadOptions& options_;
  std::vector<bool> is_nominal_, is_coded_;  ///< By column.
  Indices feature_of_;                       ///< The same.
  std::vector<char> has_numbers_;
  std::vector<float> values_;  ///< With a word's code in its place.
  std::map<int64_t, Words> words_;
};

}  // namespace mil
