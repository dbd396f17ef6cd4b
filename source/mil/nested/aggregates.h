// Exact aggregates of a tree's lists, made with segmented reductions.
#pragma once

#include <map>
#include <tuple>

#include "sheaf/mil/nested/credits.h"

namespace sheaf::mil {

/// The first two are of rows, and the others of a number. Model files hold these values.
enum class Statistic { Rows, Share, Count, Sum, Mean, Min, Max, Deviation, First, Last };

/// Statistics of one level's rows, for each sample.
struct Block {
  /// Each category has a cell of columns: those `of_rows`, and then each statistic of all numbers.
  int64_t cell_width() const {
    return std::ssize(of_rows) + std::ssize(statistics) * std::ssize(numbers);
  }
  int64_t width() const { return categories * cell_width(); }

  int level = 0;
  /// Whether it is for each row of the parent level instead. Its columns then become further
  /// numbers of that level, after its fields.
  bool is_inner = false;
  int by = kNoField;       ///< The field whose categories split the rows,
  int64_t categories = 1;  ///< and how many of them have a cell.
  int64_t latest = 0;      ///< Unless it is 0, only so many rows at the end of each list count.
  std::vector<Statistic> of_rows = {};
  std::vector<int> numbers = {};
  std::vector<Statistic> statistics = {};
};

/// How many columns some blocks give a sample.
int64_t WidthOf(const std::vector<Block>& blocks);

/// The aggregates of some samples. It refers to its arguments, and serves one thread.
class Aggregates {
 public:
  /// An inner block comes before those that take its columns.
  Aggregates(const Coder& coder, const std::vector<Block>& blocks, const CodedTree& tree);

  /// Writes each sample's columns, `stride` apart. What has no rows to go by is NaN.
  void Write(float* out, int64_t stride) const;

  /// Shares the `effects` of those columns out among the values that they come from. `sides` says
  /// by its sign whether each is above what is usual.
  void Credit(const double* effects, const double* sides, int64_t stride, Credits& credits) const;

 private:
  /// A block's rows, for each sample or parent row and each category in turn.
  struct Cells {
    Indices offsets = {0}, members = {};
    Indices totals = {};  ///< The rows of each sample or parent row, of whatever category.
  };

  const Cells& CellsOf(const Block& block) const;
  static Cells SplitBy(const Cells& whole, const std::vector<int32_t>& places, int64_t categories);
  const std::vector<double>& NumbersOf(int level, int number) const;
  /// Writes the block's columns for each sample or parent row, `stride` apart.
  template <class T>
  void Reduce(const Block& block, T* out, int64_t stride) const;
  /// Gives some `rows` their parts in a statistic's effect, and returns what is left over. Without
  /// a value in any of them, that is nothing at all.
  std::optional<double> CreditRows(double effect, Statistic statistic, double side, int level,
                                   int number, std::span<const int64_t> rows,
                                   std::vector<double>& credits) const;
  void CreditBlock(const Block& block, const double* effects, const double* sides, int64_t stride,
                   Credits& credits) const;

  const TreeSchema& schema_;
  const Coding& coding_;
  const std::vector<Block>& blocks_;
  const CodedTree& tree_;
  std::vector<std::vector<std::vector<double>>> inner_;  ///< By level, its further numbers.
  /// Blocks that differ only in their statistics share their cells.
  mutable std::map<std::tuple<int, bool, int64_t, int, int64_t>, Cells> cells_;
};

}  // namespace sheaf::mil
