// Recorded walks over a graph. Rows are `[nodes, heads, width]`. What an edge has is
// `[edges, heads]`, in at least 32 bits.
#pragma once

#include <memory>

#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// The edges of some bags, seen from their targets or from their sources.
struct Graph {
  /// The order of the rows of what edges have.
  enum class Order { OfMembers, AsGiven };

  Graph Reversed() const { return {bags, device, order, !is_reversed}; }
  /// The bags that a walk goes through.
  std::shared_ptr<const Bags> Walked() const;
  /// For each of their members, the row of what its edge has; undefined if that is its own number.
  XTensor Places() const;
  /// The targets, as bags of those rows.
  Segments Groups() const;

  std::shared_ptr<const Bags> bags;
  Device device;
  Order order = Order::OfMembers;
  bool is_reversed = false;
};

/// The bags of `edges`, which must be from FromEdges or FromLists.
const std::shared_ptr<const Bags>& EdgesOf(const char* operation, const Segments& edges);

/// The same, and `x` must have one of their rows for each of its own.
const std::shared_ptr<const Bags>& EdgesOf(const char* operation, const Segments& edges,
                                           const XTensor& x);

/// `x` as a walk takes it: with that many heads, and on the CPU in at least 32 bits.
XTensor InHeads(const XTensor& x, int64_t heads);

/// Each bag's sum of `weights` times rows of `x`, times `scale`, plus `bias`.
XTensor WalkSums(const char* name, const Graph& graph, const XTensor& x, const XTensor& weights,
                 double scale = 1, const XTensor& bias = {});

/// How WalkDots and WalkRectified finish.
struct Scoring {
  double scale = 1;
  double slope = 0;
  bool hides_loops = false;  ///< For bags from WithLoops: the given ones get minus infinity.
};

/// For each edge, the dot product of its row of `others` and its bag's row of `own`.
XTensor WalkDots(const char* name, const Graph& graph, const XTensor& others, const XTensor& own,
                 const Scoring& scoring = {});

/// The same for `vector`, or ones, and the rectified sum of those rows.
XTensor WalkRectified(const char* name, const Graph& graph, const XTensor& others,
                      const XTensor& own, const XTensor& vector, const Scoring& scoring);

/// The variants of Bags::Table::ForEdges.
enum class EdgeTable {
  BackPlaces,
  Origins,
  Shown,
  Picks,
  AddedLoops,
  NewLoops,
  ShownOnes,
  Normalized,
  ShownNormalized
};

/// A table that `bags` keep, which `make` makes once.
template <class Maker>
XTensor KeptFor(const Bags& bags, EdgeTable table, Device device, const Maker& make,
                DataType dtype = DataType::Int64) {
  return bags.Kept({Bags::Table::ForEdges, device, {}, dtype, static_cast<int>(table)}, make);
}

}  // namespace sheaf::detail
