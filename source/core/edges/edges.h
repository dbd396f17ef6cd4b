// The steps of graph layers, over bags from FromEdges or FromLists. A row is an edge's source and a
// bag its target. They read rows in place, and make nothing of edges x width elements.
#pragma once

#include <optional>

#include "sheaf/core/segment/segments.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// How an edge's score follows from the rows `s` of its source and `t` of its target.
enum class EdgeScore {
  Dot,   ///< The dot product of s and t.
  Gat,   ///< LeakyRectify(s + t, slope), of one number for each head.
  GatV2  ///< The dot product of a vector and LeakyRectify(s + t, slope).
};

/// The options of ScoreEdges.
struct EdgeScoreOptions {
  EdgeScore kind = EdgeScore::Dot;
  /// For GatV2, in the shape of a row.
  XTensor vector = {};
  /// For Gat and GatV2; by default 0.2.
  std::optional<double> slope = {};
  /// What every score is multiplied by.
  double scale = 1;
};

/// A score for each edge and head, as `[edges, heads]`. The rows are `[rows, heads, width]` and
/// `[bags, heads, width]`; for Gat they have no width. For one head, that dimension may be left
/// out.
XTensor ScoreEdges(const XTensor& source_rows, const XTensor& target_rows, const Segments& edges,
                   const EdgeScoreOptions& options = {});

/// The softmax of `scores`, which have a row for each edge, among the edges of each bag.
XTensor SoftmaxOverEdges(const XTensor& scores, const Segments& edges);

/// What a layer does about self-loops. All but Keep need as many rows as bags.
enum class Loops {
  Keep,    ///< The edges are taken as they are.
  Add,     ///< Each node gets one more edge, from itself.
  Replace  ///< The same, and the self-loops that were given count for nothing.
};

/// The options of AttendOverEdges.
struct EdgeAttentionOptions {
  EdgeScoreOptions score = {};
  Loops loops = Loops::Keep;
  /// What the attention weights are multiplied by after the softmax, as for dropout: `[edges,
  /// heads]`, with a row for each added loop at the end.
  XTensor factors = {};
  /// In the shape of a row of the result, or of all of it; it is added to that.
  XTensor bias = {};
};

/// ScoreEdges, SoftmaxOverEdges and the weighted sum of `values`, in one call. The values are
/// `[rows, heads, width]`, or for one head `[rows, width]`. A bag without edges gets zeros.
XTensor AttendOverEdges(const XTensor& values, const XTensor& source_rows,
                        const XTensor& target_rows, const Segments& edges,
                        const EdgeAttentionOptions& options = {});

/// The options of Propagate.
struct PropagateOptions {
  /// A vector with a weight for each edge.
  XTensor edge_weights = {};
  /// A loop that replaces others takes the weight of the last of them.
  Loops loops = Loops::Keep;
  /// One number: the weight of each new loop, which is otherwise 1.
  XTensor loop_weight = {};
  /// Divides each weight by the square roots of the degrees at both its ends, as GCN does. A node's
  /// degree is the total weight of its bag; a degree of 0 makes the weight 0.
  bool normalize = false;
  /// Divides each weight by the degree of its target instead, which gives a weighted mean.
  bool average = false;
  /// In the shape of a row; it is added to each sum.
  XTensor bias = {};
};

/// Each bag's weighted sum of rows, with the loops, normalisation and bias of a graph convolution.
XTensor Propagate(const XTensor& x, const Segments& edges, const PropagateOptions& options = {});

}  // namespace sheaf
