#pragma once

#include <algorithm>
#include <cstdint>

#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// How keys are split, and which tables bags are given.
struct SegmentPolicy {
  /// Scattered rows up to this width are written in order.
  static constexpr int64_t kOwnedWidth = 48;
  static constexpr int64_t kMostGroups = 4096;  ///< Places that a CPU thread writes to at once.
  /// A GPU's tile is large, as each stretch that it writes ends in part of a sector, which costs a
  /// read.
  static constexpr int kSplitThreads = 512;
  static constexpr int kWideDigitBits = 9;

  /// A GPU splits up to so many keys in one launch, with about so many blocks that each read them
  /// all.
  static constexpr int64_t kFewKeys = 1 << 15;
  static constexpr int64_t kFewKeysBlocks = 128;
  static constexpr int64_t kFewKeysReads = 1 << 23;

  /// One search serves several marks, if they have few bags to walk through and there are many.
  static int64_t MarksPerSearch(const Layout& layout) {
    return std::clamp<int64_t>(std::min(layout.rows / layout.bags / 8, layout.rows >> 23), 1, 8);
  }
};

}  // namespace sheaf::detail
