// The shapes and types of results, without any elements.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sheaf/operations/operation.h"

namespace sheaf::operations {

/// A bit for each of an operation's arrays, and after them for the seeds of its gradients.
using Places = uint64_t;

/// An array's shape and type.
struct Outline {
  /// The number of elements.
  Length size() const;

  std::vector<Length> shape;
  Type type;
};

/// The sizes of a Segments.
struct BagSizes {
  Length size, rows;
  Length edges;  ///< The members of all the bags: as many as the rows, unless they are from edges.
};

/// An Invocation and its arrays, as far as a compiler knows them.
struct Sketch {
  /// Whether that array is given.
  bool Has(std::string_view array) const;
  /// The input's.
  const std::vector<Length>& shape() const { return arrays.at(0).value().shape; }
  /// Where a result gets an axis in place of what is reduced.
  int AddedAxis() const;

  const Operation* operation;
  Options options = {};
  std::optional<std::vector<int>> axes = {};
  std::vector<BagSizes> bags = {};
  std::vector<std::optional<Outline>> arrays = {};
  Type default_float = Type::Float64;  ///< What narrow integers give where floats are needed.
};

/// The results' outlines.
std::vector<Outline> ResultsOf(const Sketch& sketch);

/// What a forward pass leaves for its gradient, besides the arrays.
struct Stashing {
  /// Makes room for a tensor of so many bytes.
  void Add(const Length& bytes);

  Length slices;              ///< The size of the first result.
  int64_t width;              ///< The bytes of a float that the operation computes in.
  Places wanted;              ///< The arrays that will get a gradient.
  Length words = 0;           ///< The length of the stash, which is a vector of Int32.
  bool reads_values = false;  ///< The gradient reads the operation's own values. Then they are
  bool reads_result = false;  ///< the first result, which the caller must keep, or else stashed.
  bool is_empty = true;
};

/// For gradients of the `wanted` arrays.
Stashing StashingOf(const Sketch& sketch, Places wanted);

/// The outputs of a Job without stages: the results, and then the stash.
std::vector<Outline> OutputsOf(const Sketch& sketch, Places saves);

}  // namespace sheaf::operations
