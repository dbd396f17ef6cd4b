#pragma once

#include <algorithm>
#include <cstdint>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// How keys are split, and which tables bags are given.
struct SegmentPolicy {
  /// Scattered rows up to this width are written in order.
  static constexpr int64_t kOwnedWidth = 48;
  /// So are wider rows by keys, if the results of all the bags have no more elements than this.
  static constexpr int64_t kOwnedCells = 1 << 21;
  static constexpr int64_t kMostGroups = 4096;  ///< Places that a CPU thread writes to at once.
  /// A GPU's tile is large, as each stretch that it writes ends in part of a sector, which costs a
  /// read.
  static constexpr int kSplitThreads = 512;
  static constexpr int kWideDigitBits = 9;

  /// A GPU splits up to so many keys in one launch, with about so many blocks that each read them
  /// all; with half as many for more than a quarter of that.
  static constexpr int64_t kFewKeys = 1 << 17;
  static constexpr int64_t kFewKeysBlocks = 128;
  static constexpr int64_t kFewKeysReads = 1 << 24;
  static constexpr int kListedKeys = 192;  ///< Of its own range, that a warp remembers.

  /// How many bags each of those blocks has.
  static int64_t RangeOfBlock(int64_t keys, int64_t bags) {
    const int64_t blocks = keys > kFewKeys / 4 ? kFewKeysBlocks / 2 : kFewKeysBlocks;
    return std::clamp<int64_t>(CeilDiv(bags, blocks), 1, kSplitThreads);
  }
  static bool SplitsAtOnce(int64_t keys, int64_t bags) {
    return keys <= kFewKeys && CeilDiv(bags, RangeOfBlock(keys, bags)) * keys <= kFewKeysReads;
  }

  /// More keys take two rounds, if they have two digits and make no more tiles than a block has
  /// threads. There are about so many tiles, and groups of about so many keys.
  static constexpr int kTilePlaceBits = 13;
  static constexpr int64_t kWantedTiles = 256;
  static constexpr int64_t kFewestGroups = 128;
  static constexpr int64_t kGroupKeys = 4096;

  static bool SplitsInTwoRounds(int64_t keys, int64_t bags) {
    return keys <= kSplitThreads << kTilePlaceBits && bags > 1 << kWideDigitBits &&
           bags <= 1 << 2 * kWideDigitBits;
  }
  static int TileKeysOf(int64_t keys) {
    return static_cast<int>(std::min<int64_t>(
        CeilDiv(keys, kWantedTiles * kSplitThreads) * kSplitThreads, 1 << kTilePlaceBits));
  }
  static int LowBitsOf(int64_t keys, int64_t bags) {
    const int64_t groups = std::clamp<int64_t>(keys / kGroupKeys, kFewestGroups, kSplitThreads);
    return std::min(BitsFor(CeilDiv(bags, groups)), kWideDigitBits);
  }

  /// One search serves several marks, if they have few bags to walk through and there are many.
  static int64_t MarksPerSearch(const Layout& layout) {
    return std::clamp<int64_t>(std::min(layout.rows / layout.bags / 8, layout.rows >> 23), 1, 8);
  }
};

}  // namespace sheaf::detail
