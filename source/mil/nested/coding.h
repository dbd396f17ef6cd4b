// What a model learns of a tree's fields from its training bags, and samples in those terms.
#pragma once

#include <functional>

#include "sheaf/mil/data/tree.h"

namespace sheaf::mil {

inline constexpr int kNoField = TreeLevel::kNone;

/// Where samples see the rows before their dates, they share lists that grow with their number. So
/// that the work does not grow with its square, a sample gets at most the latest of each list.
inline constexpr int64_t kLongestHistory = 512;

struct FieldCoding {
  int64_t categories() const { return std::ssize(words) + std::ssize(values) + bands; }

  /// Its categories, the commonest first: words, or the few whole values that a number has.
  std::vector<std::string> words = {};
  std::vector<double> values = {};
  /// Of any other number in a list: its categories are so many bands, half a spread wide.
  int64_t bands = 0;
  int64_t common = 0;     ///< How many of them a tenth of the bags have.
  bool has_gaps = false;  ///< Whether it is missing in some rows.
  /// Of a number, the category beside it that says what it measures, as a name does of a value.
  int key = kNoField;
  /// Of a number, its median and its spread: in all rows, and then with each of the key's words.
  std::vector<double> centres = {}, spreads = {};
};

struct LevelCoding {
  std::vector<FieldCoding> fields = {};  ///< As in TreeLevel.
  int clock = kNoField;                  ///< A number that never falls along a list.
  int64_t usual_length = 0;              ///< The median among the lists that have rows.
  bool is_matrix = false;                ///< Whose rows have no order.
};

/// As TreeSchema::levels. If the training bags' matrix is a small table, it follows as one more
/// list of the samples, with a field for each feature.
using Coding = std::vector<LevelCoding>;

/// The name of that list.
inline constexpr const char* kMatrixName = "instances";

inline bool HoldsMatrix(const Coding& coding) { return !coding.empty() && coding.back().is_matrix; }

/// The schema's tree, and if it `holds_matrix` that list.
TreeSchema TreeOf(const Schema& schema, bool holds_matrix);

/// Of a large cohort it looks at only some of the `bags`.
Coding CodingOf(const Cohort& data, const Indices& bags);

/// About how many rows a Coder takes of a bag, with those of its matrix.
int64_t RowsIn(const Cohort& data, int64_t bag);

/// At most `count` of `bags`, drawn in the same way each time.
Indices SomeOf(Indices bags, size_t count);

struct CodedRows : TreeRows {
  /// Sample `s` has the rows from `starts[s]` up to `starts[s + 1]`.
  Indices starts = {};
  /// For each field that has categories, each row's place among them, or -1.
  std::vector<std::vector<int32_t>> categories = {};
};

/// As Tree.
using CodedTree = std::vector<CodedRows>;

/// A coding at work on one cohort. It refers to both.
class Coder {
 public:
  Coder(const Coding& coding, const Cohort& data);

  const Coding& coding() const { return coding_; }
  const Cohort& data() const { return data_; }
  /// With a level for each of the coding's.
  const TreeSchema& schema() const { return schema_; }
  /// What a field's codes stand for.
  const std::vector<std::string>& Words(int level, int field) const;

  /// As TreesOf, with the latest rows of a `history`. Any thread may call it, for bags whose rows
  /// this rank can read.
  CodedTree Take(std::span<const int64_t> bags, int64_t history = kLongestHistory) const;

 private:
  const Coding& coding_;
  const Cohort& data_;
  TreeSchema schema_;
  /// By level and field, the place of each of the cohort's words among the categories.
  std::vector<std::vector<std::vector<int32_t>>> places_;
};

/// Cuts `bags` into stretches whose trees fit a cache.
std::vector<std::span<const int64_t>> ChunksOf(const Cohort& data, std::span<const int64_t> bags);

/// Calls `work` for each of those, with the position of its first bag, on all the threads.
void ForEachChunk(const Cohort& data, std::span<const int64_t> bags,
                  const std::function<void(int64_t first, std::span<const int64_t>)>& work);

}  // namespace sheaf::mil
