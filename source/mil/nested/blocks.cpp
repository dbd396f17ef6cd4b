#include "sheaf/mil/nested/blocks.h"

#include <algorithm>

namespace sheaf::mil {
namespace {

/// Beyond so many columns, only a list's plain aggregates are added.
constexpr int64_t kEnoughColumns = 4096;

class BlockPlanner {
 public:
  using enum Statistic;

  BlockPlanner(const TreeSchema& schema, const Coding& coding)
      : schema_(schema), coding_(coding), inner_(coding.size()) {}

  void AddOwnFields() {
    Add({.numbers = NumbersOf(0), .statistics = {Mean}});
    Add({.numbers = NumbersOf(0, &FieldCoding::has_gaps), .statistics = {Count}});
    for (const int by : CategoriesOf(0)) {
      if (!IsTwoValued(0, by)) Add({.by = by, .categories = CellsFor(0, by), .of_rows = {Rows}});
    }
  }

  /// A few numbers for each row of a list, about the list within it.
  void AddInner(int level) {
    constexpr size_t kMostFields = 8;
    constexpr int64_t kMostCounts = 8;
    std::vector<int> numbers = NumbersOf(level), categories = CategoriesOf(level);
    numbers.resize(std::min(numbers.size(), kMostFields));
    categories.resize(std::min(categories.size(), kMostFields));
    numbers.insert(numbers.end(), lengths_[level].begin(), lengths_[level].end());
    const int parent = schema_.levels[level].parent;
    lengths_[parent].push_back(NextNumberOf(parent));
    Add({level, true, kNoField, 1, 0, {Rows}, numbers, {Sum, Mean, Min, Max}});
    for (const int by : categories)
      Add({level, true, by, std::min(coding_[level].fields[by].common, kMostCounts), 0, {Rows}});
  }

  void AddPlain(int level) {
    constexpr size_t kManyNumbers = 256;
    const std::vector<int> numbers = NumbersOf(level);
    Add({.level = level,
         .of_rows = {Rows},
         .numbers = numbers,
         .statistics = numbers.size() > kManyNumbers ? std::vector{Mean, Min, Max} : AllOf(level)});
    Add({.level = level,
         .numbers = NumbersOf(level, &FieldCoding::has_gaps),
         .statistics = {Count}});
    for (const int by : CategoriesOf(level)) {
      if (IsTwoValued(level, by)) continue;
      Block counts{.level = level, .by = by, .categories = CellsFor(level, by), .of_rows = {Rows}};
      if (coding_[level].fields[by].bands == 0) counts.of_rows.push_back(Share);
      Add(std::move(counts));
    }
    Add({.level = level, .numbers = inner_[level], .statistics = {Mean, Min, Max, Deviation}});
  }

  /// A number that has a key means nothing without it.
  void AddKeyed(int level, int64_t latest) {
    for (const int by : CategoriesOf(level)) {
      std::vector<int> numbers = NumbersOf(level);
      std::erase_if(numbers, [&](int f) { return coding_[level].fields[f].key != by; });
      const FieldCoding& key = coding_[level].fields[by];
      AddIfRoom({.level = level,
                 .by = by,
                 .categories = std::max(CellsFor(level, by), key.common),
                 .latest = latest,
                 .numbers = numbers,
                 .statistics = latest == 0 ? AllOf(level) : std::vector{Mean, Min, Max}});
    }
  }

  void AddLatest(int level) {
    constexpr int64_t kShortest = 3;
    if (coding_[level].clock == kNoField) return;
    for (const int64_t part : {4, 16}) {
      const int64_t latest = coding_[level].usual_length / part;
      if (latest < kShortest) return;
      AddIfRoom({.level = level,
                 .latest = latest,
                 .numbers = NumbersOf(level),
                 .statistics = {Mean, Min, Max, Deviation}});
      for (const int by : CategoriesOf(level))
        AddIfRoom({level, false, by, CommonCellsFor(level, by), latest, {Share}});
      AddKeyed(level, latest);
    }
  }

  /// Each number, for each common category beside it: all of them, or if they are too many none.
  void AddCrossed(int level, bool by_words) {
    std::vector<Block> crossed;
    for (const int by : CategoriesOf(level)) {
      if (coding_[level].fields[by].words.empty() == by_words) continue;
      std::vector<int> numbers = NumbersOf(level);
      std::erase_if(numbers, [&](int f) { return f == by || coding_[level].fields[f].key == by; });
      crossed.push_back({.level = level,
                         .by = by,
                         .categories = CommonCellsFor(level, by),
                         .numbers = numbers,
                         .statistics = {Sum, Mean, Min, Max}});
    }
    if (columns_ + WidthOf(crossed) > kEnoughColumns) return;
    for (Block& block : crossed) Add(std::move(block));
  }

  std::vector<Block> blocks;

 private:
  std::vector<Statistic> AllOf(int level) const {
    if (coding_[level].is_matrix) return {Sum, Mean, Min, Max, Deviation};
    return {Sum, Mean, Min, Max, Deviation, First, Last};
  }

  std::vector<int> NumbersOf(int level, bool FieldCoding::*wanted = nullptr) const {
    std::vector<int> numbers;
    for (int f = 0; const FieldCoding& field : coding_[level].fields) {
      if (!field.centres.empty() && (wanted == nullptr || field.*wanted)) numbers.push_back(f);
      ++f;
    }
    return numbers;
  }

  std::vector<int> CategoriesOf(int level) const {
    std::vector<int> categories;
    for (int f = 0; f < std::ssize(coding_[level].fields); ++f) {
      const FieldCoding& field = coding_[level].fields[f];
      if (field.categories() > 0 && f != coding_[level].clock) categories.push_back(f);
    }
    return categories;
  }

  /// Then the number itself says all that its categories can.
  bool IsTwoValued(int level, int f) const { return coding_[level].fields[f].values.size() == 2; }

  int64_t CellsFor(int level, int by) const {
    const FieldCoding& field = coding_[level].fields[by];
    return field.categories() <= kMostCategories ? field.categories() : 0;
  }
  int64_t CommonCellsFor(int level, int by) const {
    return std::min(coding_[level].fields[by].common, kMostCategories);
  }

  int NextNumberOf(int level) const {
    return static_cast<int>(coding_[level].fields.size() + inner_[level].size());
  }

  void Add(Block block) {
    if (block.width() == 0) return;
    const int parent = schema_.levels[block.level].parent;
    for (int64_t column = 0; block.is_inner && column < block.width(); ++column)
      inner_[parent].push_back(NextNumberOf(parent));
    columns_ += block.is_inner ? 0 : block.width();
    blocks.push_back(std::move(block));
  }

  void AddIfRoom(Block block) {
    if (columns_ + block.width() <= kEnoughColumns) Add(std::move(block));
  }

  const TreeSchema& schema_;
  const Coding& coding_;
  int64_t columns_ = 0;
  /// By level, its further numbers, and those of them that are the lengths of its rows' lists.
  std::vector<std::vector<int>> inner_, lengths_ = inner_;
};

}  // namespace

std::vector<Block> BlocksFor(const TreeSchema& schema, const Coding& coding, bool lists) {
  if (coding.empty()) return {};
  BlockPlanner planner(schema, coding);
  planner.AddOwnFields();
  const int levels = lists ? static_cast<int>(coding.size()) : 1;
  for (int level = levels - 1; level > 0; --level) {
    if (schema.levels[level].parent != 0) planner.AddInner(level);
  }
  for (int level = 1; level < levels; ++level) planner.AddPlain(level);
  for (int level = 1; level < levels; ++level) planner.AddKeyed(level, 0);
  for (int level = 1; level < levels; ++level) planner.AddLatest(level);
  for (const bool by_words : {true, false}) {
    for (int level = 1; level < levels; ++level) planner.AddCrossed(level, by_words);
  }
  return planner.blocks;
}

}  // namespace sheaf::mil
