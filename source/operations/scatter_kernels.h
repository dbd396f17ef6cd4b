// The kernels that torch_scatter's functions need besides the reductions.
#pragma once

#include <cstdint>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/kernel/launch.h"

namespace sheaf::detail {

/// Joins the offsets of slices, each of `length` rows, and gives every slice a spare bag at each
/// end for the rows that its offsets leave out. A bad offset makes the whole fall somewhere.
struct SpareBagsKernel {
  void operator()(const auto& loop) const { loop(slices * per_slice.divisor() + 1, *this); }

  SHEAF_SHARED void operator()(int64_t i) const {
    const int64_t slice = i / per_slice;
    const uint64_t own = i == slice * per_slice.divisor() ? 0 : in[i - slice - 1];
    out[i] = static_cast<int64_t>(own + static_cast<uint64_t>(slice * length));
  }

  int64_t slices, length;
  Divider per_slice;  ///< One more than the offsets of each.
  const int64_t* in;
  int64_t* out;
};

/// Turns rows of `[outer, span, inner]` into places along the middle axis, which count from
/// `begin`. The row -1 becomes `none`.
struct PlacesAlongKernel {
  void operator()(const auto& loop) const { loop(count, *this); }

  SHEAF_SHARED void operator()(int64_t i) const {
    const int64_t member = Greatest<int64_t>(rows[i], 0) / inner;
    places[i] = rows[i] < 0 ? none : begin + member - member / span * span.divisor();
  }

  int64_t count, begin, none;
  Divider span, inner;
  const int64_t* rows;
  int64_t* places;
};

/// Turns totals of integers into means, which are rounded down or towards 0. A total may have
/// wrapped around, but its distance from a multiple of an estimate has not.
struct WholeMeansKernel {
  void operator()(const auto& loop) const { loop(count, *this, 8); }

  SHEAF_SHARED void operator()(int64_t i) const {
    const int64_t members = Greatest<int64_t>(lengths[i / width], 1);
    const int64_t start = starts ? starts[i] : 0;
    const double estimate =
        estimates ? estimates[i] + static_cast<double>(start) / static_cast<double>(members) : 0;
    const auto near = static_cast<uint64_t>(
        static_cast<int64_t>(Greatest(Least(estimate, 0x1p63 - 1024), -0x1p63)));
    const auto rest =
        static_cast<int64_t>(static_cast<uint64_t>(totals[i]) + start - near * members);
    const int64_t remainder = rest % members;
    const auto mean = static_cast<int64_t>(near + (rest / members - (remainder < 0 ? 1 : 0)));
    totals[i] = mean + (truncates && mean < 0 && remainder != 0 ? 1 : 0);
  }

  int64_t count;
  Divider width;
  bool truncates;
  const int64_t* lengths;
  const int64_t* starts;    ///< What is added to each total, if anything.
  const double* estimates;  ///< Of the means without that; null if no total can have wrapped.
  int64_t* totals;
};

}  // namespace sheaf::detail
