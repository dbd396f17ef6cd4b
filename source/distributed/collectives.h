// Tensors that each rank has one of. All the ranks get the same result, to the bit. A gradient is
// that of the sum of the ranks' roots, so a Backward through any of these is collective too.
#pragma once

#include "sheaf/core/reduce/reduce.h"
#include "sheaf/distributed/group.h"

namespace sheaf {

/// The sum of the ranks' tensors, element by element. Floats are added in the order of the ranks,
/// in Float64, and rounded once; integers and Bool sum in Int64.
[[nodiscard]] XTensor AllReduce(const XTensor& x, const Group& group);

/// The same for any reduction that ReduceAcross takes.
[[nodiscard]] XTensor AllReduce(const XTensor& x, Reduction reduction, const Group& group);

/// The ranks' tensors end to end along dimension 0, in which they may differ. Single numbers give a
/// vector.
[[nodiscard]] XTensor AllGather(const XTensor& x, const Group& group);

/// The options of Broadcast, given by name.
struct BroadcastOptions {
  /// The rank whose tensor is sent.
  int root = 0;
};

/// A copy of the root's tensor. Those of the other ranks give only the shape, type and device.
[[nodiscard]] XTensor Broadcast(const XTensor& x, const Group& group,
                                const BroadcastOptions& options = {});

}  // namespace sheaf
