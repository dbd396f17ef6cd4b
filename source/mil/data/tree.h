// Nested samples by columns, as a model takes them.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// One field's value in each row of a level. Only one of the two is filled.
struct TreeColumn {
  std::vector<double> numbers = {};  ///< Each fits a float, or is NaN where it is missing.
  std::vector<int32_t> codes = {};   ///< Places among WordsOf the field, or -1.
};

struct TreeRows {
  int64_t size() const { return offsets.back(); }

  /// Row `r` of the parent level has the rows from `offsets[r]` up to `offsets[r + 1]`. For the
  /// samples themselves these are 0 and their number.
  Indices offsets = {0};
  std::vector<TreeColumn> columns = {};  ///< As TreeLevel::fields.
  std::vector<int32_t> positions = {};   ///< Each row's place in its list as that was given.
};

/// Some samples with all that they may see, as TreeSchema::levels. No two share a row.
using Tree = std::vector<TreeRows>;

inline constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();

/// The trees of some `bags`, in that order, with only the last `most_rows` of a longer list. The
/// cohort keeps a history once however many samples see a part of it, and this copies each one's
/// part, so take a batch at a time. Any thread may call it.
Tree TreesOf(const Cohort& data, std::span<const int64_t> bags, int64_t most_rows = kAllRows);

/// How many rows a bag's tree has, with the sample's own.
int64_t RowsInTree(const Cohort& data, int64_t bag);

/// As Contents::digest is for a matrix. It is 0 without trees.
uint64_t DigestOfTree(const Cohort& data, int64_t bag);

/// A field's distinct words in all the cohort's bags, in the order of their bytes.
const std::vector<std::string>& WordsOf(const Cohort& data, int level, int field);

/// The place of each of `words` among a model's `known` ones, whatever its spelling, or -1.
std::vector<int32_t> PlacesOfWords(const std::vector<std::string>& words,
                                   const std::vector<std::string>& known);

}  // namespace sheaf::mil
