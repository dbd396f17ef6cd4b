// Recorded walks over a graph, on tensors as walk.h describes them.
#pragma once

#include "sheaf/core/edges/walk.h"

namespace sheaf::detail {

/// The bags of `edges`, which must be from FromEdges or FromLists.
const std::shared_ptr<const Bags>& EdgesOf(const char* operation, const Segments& edges);

/// The same, and `x` must have one of their rows for each of its own.
const std::shared_ptr<const Bags>& EdgesOf(const char* operation, const Segments& edges,
                                           const XTensor& x);

/// `x` as a walk takes it: with that many heads, and on the CPU in at least 32 bits.
XTensor InHeads(const XTensor& x, int64_t heads);

/// Each bag's sum of `weights` times rows of `x`, times `scale`.
XTensor WalkSums(const char* name, const Graph& graph, const XTensor& x, const XTensor& weights,
                 double scale = 1);

/// For each edge, the dot product of its row of `others` and its bag's row of `own`.
XTensor WalkDots(const char* name, const Graph& graph, const XTensor& others, const XTensor& own,
                 const Scoring& scoring = {});

/// The same for `vector`, or ones, and the rectified sum of those rows.
XTensor WalkRectified(const char* name, const Graph& graph, const XTensor& others,
                      const XTensor& own, const XTensor& vector, const Scoring& scoring);

}  // namespace sheaf::detail
