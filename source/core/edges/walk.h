// Running a walk on tensors. Rows are `[nodes, heads, width]`. What edges have is `[edges, heads]`,
// in at least 32 bits. Nothing here records a link.
#pragma once

#include <memory>

#include "sheaf/core/edges/kernels.h"
#include "sheaf/core/segment/bags.h"

namespace sheaf::detail {

/// The edges of some bags, seen from their targets or from their sources.
struct Graph {
  /// The order of the rows of what edges have.
  enum class Order { OfMembers, AsGiven };

  Graph Reversed() const { return {bags, device, order, !is_reversed}; }
  /// The bags that a walk goes through.
  std::shared_ptr<const Bags> Walked() const;
  /// Their layout, for rows of `inner` elements.
  Layout LayoutFor(int64_t inner) const;
  /// For each of their members, the row of what its edge has; undefined if that is its own number.
  XTensor Places() const;
  /// The targets, as bags of those rows.
  Segments Groups() const;

  std::shared_ptr<const Bags> bags;
  Device device;
  Order order = Order::OfMembers;
  bool is_reversed = false;
};

/// The tensors and numbers of a WalkKernel. `loop_weights` has one element, or one for each bag.
struct WalkInputs {
  XTensor others, own = {}, weights = {}, vector = {};
  XTensor row_factors = {}, bag_factors = {}, loop_weights = {}, bias = {};
};

struct Scoring {
  double scale = 1;
  double slope = 0;
  /// A convolution leaves self-loops out. Dots give minus infinity to those that WithLoops did not
  /// add.
  bool hides_loops = false;
};

struct WalkResults {
  XTensor sums, second_sums, dots;
};

/// The results are garbage where a stash spares the launch, so no rule may read them.
WalkResults Walk(WalkPass pass, const Graph& graph, const WalkInputs& in, const Scoring& scoring);

/// The variants of Bags::Table::ForEdges. There are Factors for each of a convolution's Loops, and
/// then for means.
enum class EdgeTable { BackPlaces, Origins, LastLoops, Factors };

/// A table that `bags` keep, which `make` makes once.
template <class Maker>
XTensor KeptFor(const Bags& bags, EdgeTable table, Device device, const Maker& make,
                DataType dtype = DataType::Int64, int variant = 0) {
  return bags.Cached({Bags::Table::ForEdges, device, {}, dtype, static_cast<int>(table) + variant},
                     make);
}

}  // namespace sheaf::detail
