// Turns a reduction's arguments into a Layout, the same way for every reduction.
#pragma once

#include "sheaf/core/fold/slicing.h"
#include "sheaf/core/reduce/over.h"

namespace sheaf::detail {

/// The options that a reduction honours, besides keep_dim, mask and skip_nan.
enum Honours : unsigned {
  kEmpty = 1,
  kWeights = 2,
  kCorrection = 4,
  kP = 8,
  kMethod = 16,
  kEdgeWeights = 32
};

/// A bit for each dimension that is reduced.
unsigned ReducedDims(const char* name, const Shape& shape, const Axes& over);

/// Dimensions that are not adjacent are brought together, in a recorded copy.
Sliced SliceUp(const char* name, const XTensor& x, const Axes& over,
               const ReduceOptions& options = {}, unsigned honours = 0);

/// Whether each element is in exactly one slice.
bool IsPartition(const Axes& over);

/// Refuses Segments in which some row is not in exactly one bag.
void CheckPartition(const char* name, const Axes& over);
/// Rows may be in no bag, but not in two. Unless the bags are a partition, it may wait once.
void CheckDisjoint(const char* name, const Axes& over, Device device);

/// Gives a tensor of the arranged shape the order of dimensions that the caller's had.
XTensor RestoreOrder(const XTensor& y, const Slicing& slicing);

/// A recorded copy with a row for each member, and the same bags of those rows.
Sliced GatherMembers(const Sliced& in);

/// The same with the weights too if the members are scattered, and otherwise `in`.
Sliced Consecutive(const Sliced& in);

/// `options.correction`, which must be finite, or else 0.
double CorrectionOf(const char* name, const ReduceOptions& options);

/// `options.empty` for a result of `dtype`, or else `otherwise`.
Number EmptyValue(const char* name, const ReduceOptions& options, DataType dtype, Scalar otherwise);

}  // namespace sheaf::detail
