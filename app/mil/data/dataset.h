// Bags, whose rows lie either in one table in memory or in a file for each bag.
#pragma once

#include <sheaf/sheaf.h>

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "mil/data/error.h"
#include "mil/data/options.h"
#include "mil/data/summary.h"

namespace mil {

/// Numbers of bags, or of rows.
using Indices = std::vector<int64_t>;

/// 0, 1, ..., count - 1.
Indices Count(int64_t count);

/// A stable sort, in which `before` says whether one number comes before another.
void SortBy(Indices& numbers, const std::function<bool(int64_t, int64_t)>& before);

/// What a bag's file holds.
struct Stored {
  int64_t bytes() const;
  /// Of the arrays, which must be on the CPU.
  uint64_t Digest() const;

  sheaf::XTensor features;     ///< A matrix in Float32, or in 16 bits if the file has it so.
  sheaf::XTensor coords = {};  ///< Float64 `[rows, 2 or 3]`, or undefined.
  std::string encoder = {};    ///< What made the features, in lower case, if the file says.
  double patch = 0;            ///< An instance's side in the unit of `coords`, if the file says.
};

/// One bag's rows. A missing value is NaN.
class Instances {
 public:
  /// All the rows of a Float32 matrix, or those in `picked`.
  explicit Instances(sheaf::XTensor features, std::span<const int64_t> picked = {})
      : features_(std::move(features)),
        picked_(picked),
        data_(features_.data<float>()),
        width_(features_.dim(1)) {}

  int64_t size() const { return picked_.empty() ? features_.dim(0) : std::ssize(picked_); }
  int64_t width() const { return width_; }
  const float* operator[](int64_t row) const {
    return data_ + width_ * (picked_.empty() ? row : picked_[row]);
  }

 private:
  sheaf::XTensor features_;
  std::span<const int64_t> picked_;
  const float* data_;
  int64_t width_;
};

/// What the bag column names: a whole bag, or one of those that are merged into one.
struct Source {
  std::string name;
  int64_t line = 0;
  // In a folder:
  std::string file = {};
  int64_t size = 0;
  std::string stem = {};  ///< The file's path within the folder, without its extension.
  uint64_t digest = 0;    ///< Of the file's arrays, if this rank has read them.
  double patch = 0;       ///< As in Stored.
  /// The file's arrays, if they are kept. The features move to a GPU when it first uses them.
  mutable Stored kept = {};
};

/// A bag's job in a split.
enum class Part { Unused, Training, Validation, Test };

struct Bag {
  std::string name, group, fold;
  std::vector<std::string> labels;
  std::vector<Part> parts;  ///< In each split.
  int64_t line = 0;         ///< Where it first appears.
  int64_t size = 0;
  Contents contents;
  int owner = 0;                ///< The rank that reads it and works on it.
  std::vector<Source> sources;  ///< By name.
  Indices rows;     ///< In a table: its rows, sorted by value so that their order does not matter.
  Summary summary;  ///< In a folder: its summary, if that saves much reading.
};

struct Dataset {
  int64_t size() const { return std::ssize(bags); }
  int64_t width() const { return schema.width; }
  int64_t instances() const;
  bool in_memory() const { return table.defined(); }
  Place PlaceOf(const Bag& bag) const { return {path, bag.line}; }
  bool Owns(const Bag& bag) const { return bag.owner == ranks->rank; }
  /// Those of `some` bags that this rank owns.
  Indices OwnOf(std::span<const int64_t> some) const;

  /// Gives each bag an owner among `among`, so that these `sizes` come out about even.
  void Deal(const Ranks& among, const Indices& sizes);

  /// Reads a file again, and refuses it if its values have changed. Any thread may call it.
  Stored Reread(const Source& source) const;
  /// The rows of a bag that has some, on the CPU.
  Instances Load(int64_t bag) const;
  /// Calls `visit(i, summary)` for each `some[i]` in turn, on every rank.
  void ForEachSummary(const Indices& some,
                      const std::function<void(size_t, const Summary&)>& visit) const;

  /// Moves `features`, which are this data's, to a GPU if there is room for them there.
  void KeepOn(sheaf::Device device, sheaf::XTensor& features) const;

  void DropEmptyBags();

  /// All the bags, in an order that does not depend on the order of the file.
  Indices CanonicalOrder() const;

  /// The groups of `some` bags, in the order of their first ones. A bag without a group is one.
  std::vector<Indices> GroupsOf(const Indices& some) const;

  std::string path;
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

  /// If there are several, they all take part in whatever reads the bags' rows.
  const Ranks* ranks = &Alone();

  mutable int64_t room_on_gpu = 0;  ///< In bytes. All the folds share what is kept.

  sheaf::XTensor table;               ///< `[instances, features]`.
  mutable sheaf::XTensor kept_table;  ///< The same, or its copy on a GPU.
  Indices lines;                      ///< Of each of its rows.
  std::vector<std::string> names;     ///< Of each of its rows, if they have names.
};

/// Sets the table, and gives each bag the rows whose key is its number.
void SetTable(Dataset& data, sheaf::XTensor table, const Indices& keys);

/// Sets a table that has the same rows, with other features.
void ReplaceTable(Dataset& data, sheaf::XTensor table);

}  // namespace mil
