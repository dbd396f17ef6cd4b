// A GPU's attention over edges, which makes nothing for each edge. One walk finds the scores, their
// softmax and the sums. For the gradient, a walk of the targets and one of the sources find the
// shares again.
#pragma once

#include "sheaf/core/edges/edges.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// The rows, their gradients, the factors and the bias are of `dtype`, and the other arrays have at
/// least 32 bits. All but the factors start on a multiple of 16 bytes.
struct EdgeAttentionKernel {
  enum class Walk { Forward, OfTargets, OfSources };
  /// What a target has for each head. The last two are only among the `terms`.
  enum { kPeak, kInverseTotal, kGradientOfMean, kOwnScore };
  static constexpr int kNorms = 2, kTerms = 4;

  /// The columns of a lane, which a head's must be a multiple of.
  static constexpr int ColumnsFor(int64_t bytes) { return bytes == 8 ? 2 : 4; }
  /// A head has no more than a warp.
  static constexpr int kMostLanes = 32;

  Walk walk = Walk::Forward;
  EdgeScore kind;
  DataType dtype;
  Layout layout = {};  ///< Of the bags that are walked.
  int64_t heads, width;
  Loops loops;
  double slope, scale;
  /// `sources` is null if they are the values.
  const void *values = nullptr, *sources = nullptr, *targets = nullptr, *vector = nullptr;
  /// Those of AttendOverEdges, or null; and each member's row of them, unless that is its number.
  const void* factors = nullptr;
  const int64_t* places = nullptr;
  /// The results before the bias and rounding, and `[targets, heads, kNorms]`. They are null if no
  /// gradient follows.
  void *means = nullptr, *norms = nullptr;

  const void* bias = nullptr;  ///< Or null.
  int64_t bias_stride = 0;     ///< From one target's to the next.
  void* out = nullptr;

  const void* grad = nullptr;
  void* terms = nullptr;  ///< From the walk of the targets to that of the sources.
  /// Of the walked nodes: the gradient of what their scores are made of, and each target's share of
  /// the vector's gradient or each source's gradient of its values. Either may be null.
  void *score_grad = nullptr, *other_grad = nullptr;
};

void RunOnCuda(Device device, const EdgeAttentionKernel& kernel);

}  // namespace sheaf::detail
