// Bags, whose rows lie either in one table in memory or in a file for each bag.
#pragma once

#include <sheaf/sheaf.h>

#include <functional>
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

/// One bag's rows. A missing value is NaN.
class Instances {
 public:
  /// All the rows of a Float32 matrix, or those in `picked`.
  explicit Instances(sheaf::XTensor features, std::span<const int64_t> picked = {},
                     sheaf::XTensor coords = {})
      : features_(std::move(features)),
        coords_(std::move(coords)),
        picked_(picked),
        data_(features_.data<float>()),
        width_(features_.dim(1)) {}

  int64_t size() const { return picked_.empty() ? features_.dim(0) : std::ssize(picked_); }
  int64_t width() const { return width_; }
  const float* operator[](int64_t row) const {
    return data_ + width_ * (picked_.empty() ? row : picked_[row]);
  }

  /// Float64 `[size, 2 or 3]`, or undefined.
  const sheaf::XTensor& coords() const { return coords_; }

 private:
  sheaf::XTensor features_;
  sheaf::XTensor coords_;
  std::span<const int64_t> picked_;
  const float* data_;
  int64_t width_;
};

struct Bag {
  std::string name, label, group, fold;
  int64_t line = 0;  ///< Where it first appears.
  int64_t size = 0;
  Contents contents;
  Indices rows;      ///< In a table: its rows, sorted by value so that their order does not matter.
  std::string file;  ///< Otherwise: its file,
  Summary summary;   ///< and, if that saves much reading, its summary.
};

struct Dataset {
  int64_t size() const { return std::ssize(bags); }
  int64_t width() const { return schema.width; }
  int64_t instances() const;
  bool in_memory() const { return table.defined(); }
  Place PlaceOf(const Bag& bag) const { return {path, bag.line}; }

  /// The rows of a bag that has some, for which its file is read.
  Instances Load(int64_t bag) const;
  Summary SummaryOf(int64_t bag) const;

  void DropEmptyBags();

  /// All the bags, in an order that does not depend on the order of the file.
  Indices CanonicalOrder() const;

  std::string path;
  std::string format;
  Schema schema;
  std::vector<Bag> bags;            ///< In the file's order.
  std::vector<std::string> doubts;  ///< Warnings about them, as they were read.
  bool labels_are_classes = false;  ///< Whether the file itself says so.
  int64_t missing = 0;              ///< How many values are.
  int64_t coordinates = 0;          ///< The most that a file gives for an instance.

  sheaf::XTensor table;            ///< `[instances, features]`.
  Indices lines;                   ///< Of each of its rows.
  std::vector<std::string> names;  ///< Of each of its rows, if they have names.
};

/// Sets the table, and gives each bag the rows whose key is its number.
void SetTable(Dataset& data, sheaf::XTensor table, const Indices& keys);

}  // namespace mil
