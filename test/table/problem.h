// The inputs that the table's operations are tried on, held in plain vectors.
#pragma once

#include <sheaf/sheaf.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace sheaf::test {

struct Array {
  /// The element that position `i` of `full` gets when this is broadcast to it.
  double Broadcast(const Shape& full, int64_t i) const;

  Shape shape;
  std::vector<double> values = {};
  std::optional<DataType> dtype = {};  ///< Set if it is not the type under test.
  bool has_gradient = true;
  bool is_given = false;  ///< Its values are not drawn, though it has the type under test.
};

struct Everything {};

/// Bags as lists of rows, and which of Sheaf's makers is to be given them.
struct BagLists {
  enum Maker { Lengths, Offsets, Lists, Keys, Edges };

  Segments Make(int64_t rows, Device device) const;
  /// Each edge's bag and row, in the order given. With Edges, the bags take turns.
  std::vector<std::pair<int64_t, int64_t>> InOrderGiven() const;

  Maker maker;
  std::vector<std::vector<int64_t>> lists;
  bool is_partition = true;
};

using Grouping = std::variant<Everything, int, Dims, BagLists>;

enum class Data {
  Distinct,
  Sorted,
  Reversed,
  AllEqual,
  TwoValued,
  Ties,
  HeavyTailed,
  Special,
  Count
};

struct Problem {
  std::string Describe() const;
  /// Whether the first input's element at `position` is not left out.
  bool Keeps(int64_t position) const;

  std::vector<Array> inputs;
  Grouping over = {};
  std::optional<Data> data = {};  ///< Set if the problem is about one kind of data.
  bool is_distinct = false;       ///< It is tried on distinct values only, with all the checks.
  std::optional<Array> mask = {};
  std::optional<Array> holes =
      {};  ///< NaN or 0, to be added to the first input if it is of floats.
  bool skips_nan = false;
};

/// What is reduced into one number: flat positions in the input of those that are kept, and what
/// Sheaf calls their indices.
struct Slice {
  std::vector<int64_t> positions;
  std::vector<int64_t> indices;
};

struct Slices {
  Shape shape;  ///< With an element for each slice.
  std::vector<Slice> all;
};

Slices SlicesOf(const Problem& problem);

/// Fills the inputs that have no values with ones that `dtype` holds exactly. The first input is of
/// the kind `data`, and later ones are distinct and in (0, 1), or small integers.
Problem Filled(Problem problem, Data data, DataType dtype);

// Each family's problems, with sizes on both sides of every edge in the kernels.
std::vector<Problem> UnaryProblems();
std::vector<Problem> BroadcastProblems();
std::vector<Problem> SameShapeProblems();
std::vector<Problem> ReductionProblems();
/// Those of the reductions whose slices have up to 33 elements.
std::vector<Problem> ShortProblems();
std::vector<Problem> WeightedProblems();
/// Lists and edges, with weights for each edge or for each edge and head.
std::vector<Problem> EdgeProblems();
/// With scores for each row, or for each row and head.
std::vector<Problem> ScoredProblems();
/// With none, some or all of a weight, a bias and a mean_scale.
std::vector<Problem> StandardizeProblems();
/// Matrices in partitions, with a matrix for each bag.
std::vector<Problem> BagProductProblems();
std::vector<Problem> PartitionProblems();
/// For order statistics: the reductions' problems, and lengths around each change of algorithm.
std::vector<Problem> OrderProblems();
std::vector<Problem> SortProblems();
std::vector<Problem> WeightedOrderProblems();
/// With a quantile for each slice, or for each bag.
std::vector<Problem> OwnQuantileProblems();
std::vector<Problem> ExpandProblems();
std::vector<Problem> GatherProblems();
std::vector<Problem> BatchedProblems(bool transpose_both);
/// Tensors of three dimensions, in rows of every width of word.
std::vector<Problem> BlockProblems();
/// Matrices of three columns, in bags of every kind.
std::vector<Problem> PoolingProblems();
std::vector<Problem> ProductProblems(bool transpose_a, bool transpose_b, bool bias);

}  // namespace sheaf::test
