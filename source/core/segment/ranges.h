// Bags that are ranges of *places*. Place p is row p, or the row that an order has there.
#pragma once

#include "sheaf/core/segment/bags.h"

namespace sheaf::detail {

/// Checks the ranges and the order, which may be undefined. It waits for a GPU.
Segments RangesOf(const char* operation, const XTensor& begins, const XTensor& ends, int64_t rows,
                  const XTensor& order = {});

inline int64_t PlacesOf(const Bags& ranges) {
  return ranges.given().order.defined() ? ranges.given().order.size() : ranges.rows();
}

/// Each member's row, for the operations that cannot do without a list.
XTensor ListMembers(const Bags& ranges, Device device);

/// How many levels the tree of CoverKernel needs above the places.
int LevelsOf(const Bags& ranges);

/// The same bags, of rows that are the nodes of that tree. Each has up to two on a level.
Segments CoverOf(const Bags& ranges, Device device);

}  // namespace sheaf::detail
