// Turns the rows of a table or an ARFF file into bags.
#pragma once

#include <unordered_map>

#include "sheaf/mil/data/features.h"
#include "sheaf/mil/read/options.h"
#include "sheaf/mil/read/stretch.h"

namespace sheaf::mil {

class Collector {
 public:
  /// In a column that `is_nominal`, every word but `?` is a name, even NA.
  Collector(const std::string& path, const Columns& columns, const ReadOptions& options,
            char separator, std::vector<bool> is_nominal = {});
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;

  /// Makes room for this many values of features.
  void Reserve(size_t values) { features_.Reserve(values); }

  /// Adds the rows that `parse` finds in each of `stretches`, for which it runs on several threads.
  void Add(const std::vector<Lines>& stretches,
           const std::function<void(const Lines&, Stretch&)>& parse);

  /// The bags; without feature columns, they have no rows yet. Bag::position is the first row of
  /// each.
  Cohort Finish(Notices& notices) &&;

 private:
  struct Label {
    int column = Columns::kNone;
    std::map<std::string, std::string, std::less<>> of_spelling = {};
    std::set<int64_t> mixed = {};  ///< The bags with rows of both labels.
  };

  /// What the rows of each bag say in a column without a job.
  struct Spare {
    int column = Columns::kNone;
    std::vector<std::string> texts = {};
    bool varies = false;
  };

  const Columns& columns() const { return data_.schema.columns; }
  bool IsAbsent(int column, bool is_label) const;
  std::string_view Field(Role role) const;
  const std::string& LabelOfRow(size_t label);
  Part PartOfRow(int column) const;
  void Add(const Stretch& stretch);
  int64_t KeyOfRow(bool opens_bag);
  void Describe(int64_t key, bool is_new);
  void DescribeSpares(int64_t key);
  void DescribeStratum(Bag& bag, std::string_view field) const;
  void FinishStrata();
  void CheckMeaningOfEvents(const Place& place) const;
  void Finish(const Label& label, Notices& notices) const;
  std::vector<Fact> FactsOfSpares() const;

  const ReadOptions& options_;
  std::vector<bool> is_nominal_;
  NumberReader numbers_;
  Accents of_labels_, of_bags_;
  Cohort data_;
  Features features_;
  Record row_;        ///< The one being added, with the fields that are described.
  int64_t rows_ = 0;  ///< How many were added.
  Indices keys_;
  std::unordered_map<std::string, int64_t> key_of_;
  std::pair<std::string, std::string> last_name_;  ///< Of a bag, as written and as settled.
  /// The first line of each source of a merged bag.
  std::map<std::pair<int64_t, std::string>, int64_t> sources_;
  std::vector<Label> labels_;
  std::vector<Spare> spares_;
};

}  // namespace sheaf::mil
