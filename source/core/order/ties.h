// The kernels that look at runs of equal keys. What is left out comes last in their slices.
#pragma once

#include <cmath>

#include "sheaf/core/order/rank.h"
#include "sheaf/core/order/slices.h"

namespace sheaf::detail {

/// Writes each element's rank, as a double, at its own place.
struct RankKernel {
  /// Where an element stands among those that are kept, counting from 0.
  struct RankPosition {
    int64_t first, end;  ///< Of its run of equals.
    int64_t own;         ///< Itself,
    int64_t run;         ///< and its run among the runs.
  };

  SHEAF_SHARED double RankAt(const RankPosition& rank) const {
    const auto [first, end, own, run] = rank;
    if (method == RankMethod::Average) return static_cast<double>(first + end + 1) / 2;
    if (method == RankMethod::Max) return static_cast<double>(end);
    return static_cast<double>(method == RankMethod::Min     ? first
                               : method == RankMethod::Dense ? run
                                                             : own) +
           1;
  }

  template <class Key>
  SHEAF_SHARED double& OutAt(const KeySlice<Key>& slice, int64_t position) const {
    const Layout& layout = slices.layout;
    return ranks[layout.RowOf(slice.begin + position) * layout.inner + slice.column];
  }

  /// From the first and the last of the sorted keys that are kept.
  template <class Key>
  SHEAF_SHARED bool HasNaN(const KeySlice<Key>& slice, Key first, Key last) const {
    return slice.is_float && (slice.descending ? ~first : last) > kInfinityKey<Key>;
  }

  KeySlices slices;
  RankMethod method;
  const int64_t* kept;  ///< If elements are left out, how many of each slice are not.
  double* ranks;
};

void RunOnCpu(const RankKernel& kernel);
void RunOnCuda(Device device, const RankKernel& kernel);

struct DistinctKernel {
  KeySlices slices;
  const int64_t* kept;  ///< The same, for a GPU.
  int64_t* counts;
};

void RunOnCpu(const DistinctKernel& kernel);
void RunOnCuda(Device device, const DistinctKernel& kernel);

}  // namespace sheaf::detail
