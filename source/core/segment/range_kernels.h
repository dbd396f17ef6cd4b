// The kernels that make bags of ranges, and bags that skip a key.
#pragma once

#include <concepts>

#include "sheaf/core/kernel/tally.h"
#include "sheaf/core/segment/finder.h"

namespace sheaf::detail {

/// Replaces each range's end with its length.
struct RangeLengthsKernel {
  SHEAF_SHARED void operator()(int64_t i) const { ends[i] -= begins[i]; }
  template <std::invocable<int64_t, RangeLengthsKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(count, *this);
  }

  int64_t count;
  const int64_t* begins;
  int64_t* ends;
};

/// Lists the members of ranges.
struct RangeMembersKernel {
  SHEAF_SHARED void operator()(int64_t member) const {
    const int32_t bag = finder.BagOf(member);
    const int64_t place = begins[bag] + member - finder.offsets[bag];
    members[member] = order ? order[place] : place;
  }
  template <std::invocable<int64_t, RangeMembersKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(count, *this);
  }

  int64_t count;
  BagFinder finder;
  const int64_t *begins, *order;
  int64_t* members;
};

/// Covers each range with the fewest nodes of a binary tree, from left to right. Level 0 of the
/// tree is the places, each later level has a node for each whole pair in the one before, and the
/// levels lie end to end. Without `nodes`, it only counts them.
struct CoverKernel {
  SHEAF_SHARED void operator()(int64_t bag) const {
    int64_t low = begins[bag];
    int64_t high = low + offsets[bag + 1] - offsets[bag];
    int64_t left = nodes ? cover[bag] : 0;
    int64_t right = nodes ? cover[bag + 1] : 0;
    for (int64_t first = 0, size = places; low < high; first += size, size /= 2) {
      left += low % 2;
      right -= high % 2;
      if (nodes && low % 2 == 1) nodes[left - 1] = first + low;
      if (nodes && high % 2 == 1) nodes[right] = first + high - 1;
      low = (low + 1) / 2;
      high /= 2;
    }
    if (!nodes) cover[bag] = left - right;
  }
  template <std::invocable<int64_t, CoverKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(bags, *this, BitsFor(places));
  }

  int64_t bags, places;
  const int64_t *begins, *offsets;
  int64_t* cover;  ///< Gets the counts, and is then their offsets.
  int64_t* nodes;
};

/// Lists the rows whose key is not `skipped`, and copies the keys with 0 for that one.
struct SkipTally {
  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const { return {kept + b.kept}; }
    int64_t kept = 0;
  };

  SHEAF_SHARED int64_t Read(int64_t i) const { return keys[i]; }
  SHEAF_SHARED Total Of(int64_t /*i*/, int64_t key) const { return {key != skipped ? 1 : 0}; }
  SHEAF_SHARED void Conclude(const Total& all) const { *count = all.kept; }
  static SHEAF_SHARED bool Places(const Total& /*all*/) { return true; }
  SHEAF_SHARED void Place(int64_t i, int64_t key, const Total& own, const Total& before,
                          const Total& /*all*/) const {
    copies.Set(i, own.kept != 0 ? key : 0);
    if (own.kept != 0) rows[before.kept] = i;
  }

  Indices keys, copies;
  int64_t skipped;
  int64_t *rows, *count;
};

}  // namespace sheaf::detail
