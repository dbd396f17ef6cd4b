// Bags with a self-loop after the members of each, for attention, which needs a score for each
// loop. They are made from the split of the given ones, with no sort. Their number of edges cannot
// depend on the values, for which a GPU would have to be waited for, so a loop that is replaced
// stays a member.
#pragma once

#include <concepts>

#include "sheaf/core/edges/edges.h"
#include "sheaf/core/edges/walk.h"
#include "sheaf/core/segment/finder.h"

namespace sheaf::detail {

/// Refuses loops unless the rows and the bags can be the same nodes.
void CheckLoops(const char* operation, const Bags& bags, Loops loops);

/// The graph of `bags`, with the added loops unless `loops` is Keep.
Graph WithLoops(const std::shared_ptr<const Bags>& bags, Device device, Loops loops);

/// For each member with the loops: its edge, where the loops are numbered after the given edges.
XTensor OriginsWithLoops(const Bags& bags, Device device);

/// Writes those of the tables that are not null. It has an index for each member and each offset.
struct LoopsKernel {
  SHEAF_SHARED void operator()(int64_t i) const {
    const bool is_given = i < layout.rows;
    const int64_t bag = is_given ? finder.BagOf(i) : i - layout.rows;
    if (!is_given && offsets) offsets[bag] = layout.offsets[bag] + bag;
    if (bag == layout.bags) return;
    const int64_t member = (is_given ? i : layout.offsets[bag + 1]) + bag;
    if (rows) rows[member] = is_given ? layout.members[i] : bag;
    if (origins) origins[member] = is_given && edges ? edges[i] : i;
  }

  template <std::invocable<int64_t, LoopsKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(layout.rows + layout.bags + 1, *this);
  }

  Layout layout = {};
  BagFinder finder = {};
  const int64_t* edges = nullptr;  ///< Each member's, or null for its own number.
  int64_t* offsets = nullptr;
  int64_t* rows = nullptr;
  int64_t* origins = nullptr;
};

}  // namespace sheaf::detail
