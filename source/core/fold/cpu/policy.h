#pragma once

#include <algorithm>

#include "sheaf/core/fold/kernels.h"
#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// How the CPU cuts and paces a fold.
struct CpuFoldPolicy {
  static constexpr int64_t kLaneAdditions = 256;  ///< In one lane, before merging takes over.
  static constexpr int64_t kColumns = 1024;       ///< Slices whose states are at hand at once.
  static constexpr int64_t kGroupRows = 8;        ///< Added to a state while it is in registers.
  static constexpr int64_t kTileElements = 16384;
  static constexpr int64_t kChainedVectors = 32;  ///< A column this long is folded in chains.
  static constexpr int64_t kTransposedRows = 32;  ///< Equal bags up to this length get a lane each.
  static constexpr int64_t kNarrowVectors = 2;    ///< In a scattered row that counts as narrow.
  static constexpr int64_t kPrefetchBytes = 4096;
  static constexpr int64_t kPrefetchRows = 64;  ///< For narrow rows, which can be scattered.
  static constexpr int64_t kTrailingBytes =
      128;  ///< How far prefetches trail the loads of wide rows.
  static constexpr size_t kCachedBytes = 32 << 20;  ///< An input up to this is likely in a cache.

  /// How many states take turns down a long column; all their fields should stay in registers.
  static constexpr int64_t ChainsFor(int fields) { return fields > 2 ? 2 : 4; }

  /// How many rows are added side by side: those under four vectors are made up to eight.
  static int64_t RowsAbreast(const FoldKernel& kernel, int64_t lanes) {
    const Layout& layout = kernel.layout;
    if (layout.inner == 1 || lanes == 1) return lanes;
    const bool narrow = layout.inner < 4 * lanes && !layout.members && !IsWeighted(kernel.fold) &&
                        !kernel.omission.mask.data;
    return narrow ? PowerOfTwoAtLeast(CeilDiv(8 * lanes, layout.inner)) : 1;
  }

  /// Whether so many rows repay the merging of those abreast. A state of several fields takes
  /// longer over each row, so that it pays sooner.
  static bool GoesAbreast(int64_t rows, int64_t abreast, int fields) {
    return abreast > 1 && (rows >= 8 * abreast || (fields > 1 && rows >= 128));
  }

  static Grain GrainOf(const Layout& layout, int64_t abreast) {
    const int64_t piece =
        std::max(kLaneAdditions * abreast, CeilDiv(layout.length_limit(), kMostPieces));
    const int64_t tile = std::max(piece, kTileElements / layout.inner);
    return {piece, layout.is_ragged() ? tile + piece : tile, piece};
  }
};

}  // namespace sheaf::detail
