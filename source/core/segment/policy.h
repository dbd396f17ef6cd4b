#pragma once

#include <cstdint>

namespace sheaf::detail {

/// How keys are split, and which tables bags are given.
struct SegmentPolicy {
  static constexpr int64_t kOwnedWidth =
      48;  ///< Scattered rows up to this width are written in order.
  static constexpr int64_t kMostGroups = 4096;  ///< Places that a CPU thread writes to at once.
  /// A GPU's tile is large, as each stretch that it writes ends in part of a sector, which costs a
  /// read.
  static constexpr int kSplitThreads = 512;
  static constexpr int kWideDigitBits = 9;
};

}  // namespace sheaf::detail
