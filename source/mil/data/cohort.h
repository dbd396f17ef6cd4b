// Bags as a job has read them. Their rows lie either in one table, or in a matrix for each source,
// which is held in memory or read from its file when it is needed. That matrix is one list of a
// sample's tree. All its other lists and its own fields are in the forest.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sheaf/mil/base/error.h"
#include "sheaf/mil/data/schema.h"
#include "sheaf/mil/data/summary.h"

namespace sheaf::mil {

/// Numbers of bags, or of rows.
using Indices = std::vector<int64_t>;

/// 0, 1, ..., count - 1.
Indices Count(int64_t count);

/// A stable sort, in which `before` says whether one number comes before another.
void SortBy(Indices& numbers, const std::function<bool(int64_t, int64_t)>& before);

/// What a bag's file holds, on the CPU.
struct Stored {
  int64_t bytes() const;
  uint64_t Digest() const;

  XTensor features;          ///< A matrix in Float32, or in 16 bits if the file has it so.
  XTensor coords = {};       ///< Float64 `[rows, 2 or 3]`, or undefined.
  std::string encoder = {};  ///< What made the features, in lower case, if the file says.
  double patch = 0;          ///< An instance's side in the unit of `coords`, if the file says.
};

/// What the bag column names: a whole bag, or one of those that are merged into one.
struct Source {
  std::string name;
  int64_t line = 0;
  // Without a table:
  std::string file = {};  ///< Empty for the caller's own matrix.
  int64_t size = 0;
  int64_t id = 0;         ///< No other source of the cohort has it.
  std::string stem = {};  ///< The file's path within the folder, without its extension.
  uint64_t digest = 0;    ///< Of the file's arrays, if this rank has read them.
  double patch = 0;       ///< As in Stored.
  Stored kept = {};       ///< The arrays, if they are in the host's memory.
};

/// A bag's job in a split.
enum class Part { Unused, Training, Validation, Test };

struct Bag {
  std::string name, group, fold;
  std::string stratum;  ///< Its value in Columns::stratum.
  std::vector<std::string> labels;
  std::vector<Part> parts;  ///< In each split.
  int64_t line = 0;         ///< Where it first appears in a file.
  int64_t position = 0;     ///< Among all that were read, of which a job may drop some.
  int64_t size = 0;
  Contents contents;
  int owner = 0;                ///< The rank that reads it and works on it.
  std::vector<Source> sources;  ///< By name.
  Indices rows;     ///< In a table: its rows, sorted by value so that their order does not matter.
  Summary summary;  ///< Without a table: its summary, if that saves much reading.
};

/// Where a row of a table lies.
struct RowLocation {
  std::array<double, 2> coords = {};  ///< NaN where they are missing.
  int64_t source_line = 0;            ///< Source::line of its source.
};

struct Forest;

/// Plain data, which nothing changes once it is read.
struct Cohort {
  int64_t size() const { return std::ssize(bags); }
  int64_t width() const { return schema.width; }
  int64_t instances() const;
  bool is_table() const { return table.defined(); }
  bool has_trees() const { return !schema.tree.empty(); }
  /// Without a matrix the width is 0, and a bag's size and contents are those of its tree.
  bool has_matrix() const { return !has_trees() || width() != 0; }
  Place PlaceOf(const Bag& bag) const { return {path, bag.line}; }

  void DropEmptyBags();

  /// All the bags, in an order that does not depend on the order of the file.
  Indices CanonicalOrder() const;

  /// The groups of `some` bags, in the order of their first ones. A bag without a group is one.
  std::vector<Indices> GroupsOf(const Indices& some) const;

  std::string path;  ///< What messages call it.
  std::string format;
  std::string encoder;  ///< What made the features, in lower case, if the bags' files say.
  Schema schema;
  std::vector<Bag> bags;            ///< In the file's order.
  std::vector<std::string> splits;  ///< Their names.
  std::set<int> nominal;            ///< The columns that the file itself says hold classes.
  bool splits_are_found = false;    ///< Whether they or the folds come from a column unasked.
  bool groups_are_found = false;    ///< The same, for some of the groups.
  std::optional<int> event_column;  ///< One that has no job, and looks as if it held events.
  int64_t missing = 0;              ///< How many values are.
  int64_t coordinates = 0;          ///< The most that a file gives for an instance.

  XTensor table;                         ///< `[instances, features]`.
  Indices lines;                         ///< Of each of its rows, if they are from a file.
  std::vector<std::string> names;        ///< Of each of its rows, if they have names.
  std::vector<RowLocation> locations;    ///< Of each of its rows, if they have coordinates.
  std::shared_ptr<const Forest> forest;  ///< With a sample for each Bag::position.
  /// Without a table: how a source's file is read. Any thread may call it.
  std::function<Stored(const std::string& path)> read_file;
};

/// For a message that compares it with another bag: `on line 3`, or `in bag "a"`.
std::string WhereIs(const Bag& bag);

/// Sets the table, and gives each bag the rows whose key is its number.
void SetTable(Cohort& data, XTensor table, const Indices& keys);

/// Sets a table that has the same rows, with other features.
void ReplaceTable(Cohort& data, XTensor table);

}  // namespace sheaf::mil
