// Turns the rows of a table or an ARFF file into bags.
#pragma once

#include <map>
#include <ostream>
#include <set>
#include <unordered_map>

#include "mil/data/dataset.h"
#include "mil/data/numbers.h"
#include "mil/data/table.h"

namespace mil {

class Collector {
 public:
  /// In a column that `is_nominal`, every word but `?` is a name, even NA.
  Collector(const std::string& path, const Columns& columns, const ReadOptions& options,
            char separator, std::vector<bool> is_nominal = {});

  void Add(const Record& record);

  /// Adds only the record's bag.
  void AddWithoutRows(const Record& record) { KeyOf(record); }

  /// Makes room for this many values of features.
  void Reserve(size_t values) { values_.reserve(values); }

  /// The bags; without feature columns, they have no rows yet.
  Dataset Finish(std::ostream& notes) &&;

 private:
  const Columns& columns() const { return data_.schema.columns; }
  std::string_view Field(const Record& record, Role role) const;
  const std::string& Label(const Record& record);
  float Feature(const Record& record, int column);
  int64_t KeyOf(const Record& record);
  void Reconcile(int64_t key, const Record& record);

  const ReadOptions& options_;
  std::vector<bool> is_nominal_;
  NumberReader numbers_;
  Dataset data_;
  std::vector<float> values_;
  Indices keys_;
  std::unordered_map<std::string, int64_t> key_of_;
  std::map<std::string, std::string, std::less<>> labels_;  ///< From each spelling to the label.
  std::set<int64_t> mixed_;                                 ///< The bags with rows of both labels.
};

}  // namespace mil
