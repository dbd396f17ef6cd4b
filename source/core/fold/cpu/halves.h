// The CPU's folds that read 16-bit floats where they are. All the others are given a copy in
// Float32.
#pragma once

#include "sheaf/core/fold/kernels.h"

namespace sheaf::detail {

/// For a fold that leaves nothing out. Part of a vector of such floats is slow to read, so rows or
/// bags must mostly fill theirs.
inline bool ReadsHalvesOnCpu(Fold fold, const Layout& sizes, bool is_scattered) {
  constexpr int64_t kVector = 8, kWideRow = 32, kLongBag = 256;
  return (fold == Fold::Sum || fold == Fold::Extreme || fold == Fold::ArgExtreme) &&
         (sizes.inner % kVector == 0 || sizes.inner >= kWideRow ||
          (!is_scattered && sizes.rows >= kLongBag * sizes.bags));
}

void FoldHalvesOnCpu(const FoldKernel& kernel);

}  // namespace sheaf::detail
