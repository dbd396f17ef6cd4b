// Nested data as it was given, by columns: documents, a table, or tables that are linked.
#pragma once

#include "sheaf/mil/data/forest.h"
#include "sheaf/mil/trees/cells.h"

namespace sheaf::mil {

/// How many records and lists may lie within each other.
inline constexpr int kMostDepth = 32;
/// How many fields, records and lists there may be.
inline constexpr int64_t kMostPaths = 10'000;

/// The name of a field or a list within its row.
struct Member {
  /// Such as `client.`, or empty outside any record.
  std::string_view record() const { return std::string_view(name).substr(0, record_size); }
  /// Such as `born`.
  std::string_view own_name() const { return std::string_view(name).substr(record_size); }
  /// Puts it in a record, such as `client.`.
  void Enclose(std::string_view outer) {
    name.insert(0, outer);
    record_size += outer.size();
  }

  std::string name = {};
  size_t record_size = 0;
  int table = 0;           ///< Which of the linked tables it is from, or 0 for the first.
  bool is_unused = false;  ///< Whether it is no feature, being a label, say.
};

struct Leaf : Member {
  Cells cells = {};
  bool is_key = false;
  bool repeats_key = false;  ///< Whether it is a linked table's copy of its key.
  bool is_element = false;   ///< Whether it is one number of a vector.
  bool is_instance = false;  ///< Whether it is from the file of a bag.
  bool is_label = false;
  bool is_wanted = false;                  ///< As a feature, by a setting.
  bool is_coded = false;                   ///< As a category, by a setting.
  std::optional<ParsedCells> parsed = {};  ///< Once no row or field moves any more.
};

/// The samples, or the rows of a list.
struct Branch : Member {
  Leaf* FieldNamed(std::string_view wanted);
  Branch* ListNamed(std::string_view wanted);
  /// How many fields and lists there are, at any depth.
  int64_t Paths() const;

  /// Keeps these rows, in this order. A negative one is a row with nothing in it. The rows of the
  /// lists stay where they are.
  void Select(const Indices& kept);
  /// Adds another's rows after these, matching fields and lists by name.
  void Append(const Branch& other);
  /// Gives each row the fields and lists of the `chosen` row of `record`, if that is not negative.
  void AddRecord(Branch record, const Indices& chosen, const Place& place);
  /// Makes it a list whose rows are sorted by their `keys`, and gives each key's range. Keys are
  /// less than `count`, and rows with a negative one are dropped.
  std::vector<RowRange> GroupBy(const Indices& keys, int64_t count);

  int64_t rows = 0;
  std::vector<RowRange> ranges = {};  ///< For each row of the parent. Two are equal or apart.
  std::vector<Leaf> fields = {};
  std::vector<Branch> lists = {};
  Indices lines = {};        ///< Of each sample, if they are from a file.
  bool is_of_files = false;  ///< Whether its rows are those of a file for each sample.
};

/// The way from the samples down to a branch.
struct BranchPath {
  Branch& branch() const { return *branches.back(); }
  bool is_root() const { return branches.size() == 1; }
  std::string PathOf(const Member& member) const { return PathIn(row_path, member.name); }
  /// One step further, into a list of this branch.
  BranchPath Into(Branch& list) const;

  std::vector<Branch*> branches;
  std::string row_path = {};  ///< Such as `atoms[].bonds[]`.
};

/// Visits the samples and then each list, before those within it, which the visit may change.
void ForEachBranch(Branch& root, const std::function<void(const BranchPath&)>& visit);

/// For each sample, one of its rows at the end of the `trail`, or -1 if it `has` none. Of two rows
/// `choose` gives one, or -1 to give up, in which case the result is empty.
Indices OneRowOfEach(const BranchPath& trail, const std::function<bool(int64_t)>& has,
                     const std::function<int64_t(int64_t, int64_t)>& choose);

/// Whether a setting such as `value`, `events.value` or `events[].value` names a field or a list.
bool IsCalled(std::string_view setting, std::string_view path, const Member& member);
/// The same, or a record or a list that holds it.
bool IsCovered(std::string_view setting, std::string_view path, const Member& member);

/// Refuses so many `cells`, most of them missing, for the values that were `given`.
void CheckDensity(double cells, double given, const Place& place);

}  // namespace sheaf::mil
