#pragma once

#include <cstdint>

namespace sheaf::detail {

/// How attention is divided. Work is counted in pairs of a query and a key.
struct AttentionPolicy {
  // A block of scores on the CPU. With smaller ones, BLAS spends too much time packing.
  static constexpr int64_t kQueries = 512;
  static constexpr int64_t kKeys = 512;
  static constexpr int64_t kPadding = 16;        ///< Keeps its rows out of each other's cache sets.
  static constexpr int64_t kTaskWork = 1 << 14;  ///< Short bags are packed up to this.
  /// A bag's head is cut into parts if it has more than one in this many of all the work. Backward,
  /// each part takes as much memory as the head's queries.
  static constexpr int64_t kTasks = 16;

  // On a GPU.
  static constexpr int kWarps = 4;
  static constexpr int kMostWarps = 8;
  static constexpr int64_t kLongBag =
      1024;  ///< On average; from here on blocks get the most warps.
  static constexpr int64_t kBusyBlocks = 512;    ///< With fewer, the other rows are shared out too,
  static constexpr int64_t kFewestShared = 256;  ///< but no fewer than so many to a block.
  static constexpr int kPlainThreads = 128;
  static constexpr int64_t kPlainBlocks = 4096;
};

}  // namespace sheaf::detail
