#pragma once

#include <cstdint>

namespace sheaf::detail::cuda {

/// How a GPU divides the slices of an order statistic among its threads.
struct SlicePolicy {
  static constexpr int kShortThreads = 256;    ///< In a block whose warps have a slice each,
  static constexpr int kSortingThreads = 128;  ///< or whose threads do.
  static constexpr int kSortedPiece = 4096;    ///< Up to this length, one block sorts or counts.

  /// How many ragged bags are of one piece is known only on the GPU, so blocks take turns at them.
  /// There is one for every so many elements, and a few more.
  static constexpr int64_t kBlockElements = 2048;
  static constexpr int64_t kSpareBlocks = 1024;

  // Selection.
  static constexpr int kSelectedPiece = 1 << 15;
  static constexpr int kSelectThreads = 256;
  static constexpr int kSelectBits = 8;  ///< Of a digit.
  static constexpr int kWideSelectBits = 11;
  static constexpr int kListedShare = 8;  ///< Candidates are listed once they are one in this many.
  static constexpr int kMostListed = 1024;
  static constexpr int kLoadsInFlight = 8;
  static constexpr int kListedLoads = 4;
  static constexpr int64_t kMostSelected = 2048;  ///< TopK sorts if it wants more,
  static constexpr int64_t kSelectedShare = 4;    ///< or more than one in this many.

  /// A warp picks up to so many, one by one, from a slice that its registers hold.
  static constexpr int64_t kMostPicked = 32;
  static int PickedKeysFor(int64_t longest, bool is_ragged) {
    return longest <= 64 ? 2 : longest <= 256 || is_ragged ? 8 : 32;
  }

  /// For a block with a slice of about this length.
  static int SelectThreadsFor(int64_t length) {
    return length <= 512 ? 64 : length <= 4096 ? 128 : kSelectThreads;
  }

  // The mode.
  static constexpr int kModeKeys = 10;   ///< For each thread,
  static constexpr int kModeWarps = 12;  ///< until a block has this many warps.
  static constexpr int kLongModeThreads = 256;
};

}  // namespace sheaf::detail::cuda
