#pragma once

#include <cstdint>

namespace sheaf::detail {

/// How elementwise work is divided.
struct MapPolicy {
  static constexpr int64_t kTaskElements = 1 << 14;
  static constexpr int64_t kRowSteps =
      8;  ///< What a CPU spends on a scattered row, besides its elements.
  static constexpr int64_t kWidenedElements = 512;  ///< 16-bit floats that a CPU converts at once.
  static constexpr int64_t kGatheredElements =
      1024;                                     ///< Of narrow rows, that a CPU lines up at once.
  static constexpr int64_t kSummedEdges = 128;  ///< By a GPU's thread.
  static constexpr int64_t kRoundVectors = 8;   ///< Of each row that is summed, at a time.
  static constexpr int kSummingThreads = 128;
  static constexpr int kCellThreads = 256;
  static constexpr int kSingleElements = 4;  ///< For a GPU's thread that cannot read vectors.
};

}  // namespace sheaf::detail
