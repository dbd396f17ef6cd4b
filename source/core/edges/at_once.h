// AttendOverEdges in one walk, which a GPU does for the usual arguments.
#pragma once

#include <functional>

#include "sheaf/core/edges/edges.h"
#include "sheaf/core/edges/walk.h"

namespace sheaf::detail {

/// The checked tensors of AttendOverEdges.
struct Attended {
  XTensor values, sources, targets, vector, bias, factors;
};

inline double SlopeOf(const EdgeScoreOptions& options) { return options.slope.value_or(0.2); }

bool AttendsAtOnce(const Attended& in, int64_t heads, const EdgeAttentionOptions& options);

/// `in_steps` is the same in simpler operations, for second derivatives.
XTensor AttendAtOnce(const char* name, const Graph& graph, const Attended& in, int64_t heads,
                     const EdgeAttentionOptions& options,
                     const std::function<XTensor(const Attended&)>& in_steps);

}  // namespace sheaf::detail
