// Checks of numbers that say where rows are. Each gives a copy that is safe for kernels to follow,
// even if a DeferChecks lets the input be bad.
#pragma once

#include <functional>
#include <utility>

#include "sheaf/core/segment/layout.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// The integers in Int64; all must be in [0, limit), or if `are_padded` be -1. An error names an
/// extreme one and its position.
XTensor CheckedIndices(const char* operation, const char* role, const XTensor& integers,
                       int64_t limit, bool are_padded = false);

/// The same for a limit that is a number of bags, in the memory that KeysIn describes.
XTensor CheckedKeys(const char* operation, const char* role, const XTensor& integers,
                    int64_t limit);
Keys KeysIn(const XTensor& memory, int64_t limit);
/// Such memory, for keys that need no check.
XTensor EmptyKeys(int64_t count, int64_t limit, Device device);
/// Whether each of those keys takes one byte, or else four.
inline bool AreBytes(int64_t limit) { return limit <= 256; }

/// The same for keys of shape `[outer, length, inner]`, where each slice has `limit` bags of its
/// own. It gives the places of their bags in `[outer, limit, inner]`, of which there must be few
/// enough.
XTensor CheckedSliceKeys(const char* operation, const char* role, const XTensor& integers,
                         int64_t limit);

/// Those of a tensor, which may be undefined.
Indices IndicesIn(const XTensor& indices);

void CheckBagCount(const char* operation, int64_t count);

/// CheckedIndices of the sources and CheckedKeys of the targets, for one wait.
std::pair<XTensor, XTensor> CheckedEdges(const char* operation, const XTensor& sources,
                                         const XTensor& targets, int64_t rows, int64_t bags);

/// Float64 numbers that must be in [0, 1].
XTensor CheckedShares(const char* operation, const char* role, const XTensor& numbers);

/// Fails unless all the Float32 or Float64 `numbers` are in [low, high]; NaN is not. `rule` is a
/// literal that says what they must be. Nothing stands in for a bad one.
void CheckWithin(const char* operation, const char* rule, const XTensor& numbers, double low,
                 double high);

struct FaultSink;

/// For a check that is part of another kernel, which `launch` starts. It can be deferred.
void RunCheck(const char* operation, const char* role, Device device,
              const std::function<void(const FaultSink&)>& launch);

struct CheckedOffsets {
  XTensor offsets;  ///< Int64; they rise from 0 to `rows`.
  int64_t rows;
  int64_t longest;  ///< No bag has more rows.
};

inline constexpr int64_t kUnknownRows = -1;

/// From a vector of offsets, or of lengths. With kUnknownRows it waits for the total.
CheckedOffsets CheckOffsets(const char* operation, const XTensor& integers, bool are_lengths,
                            int64_t rows);

}  // namespace sheaf::detail
