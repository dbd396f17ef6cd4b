#pragma once

#include <cstddef>
#include <cstdint>

namespace sheaf::detail {

/// How the CPU divides order statistics, and when it changes its method.
struct OrderPolicy {
  static constexpr int64_t kTaskRows = 4096;
  static constexpr int64_t kStepsPerElement = 8;
  /// Up to this many keys are compared each with each, which has no branches and so beats sorting.
  static constexpr int kFewKeys = 64;

  // Selection.
  static constexpr int64_t kPartKeys = 1 << 17;  ///< A thread's share of a long slice.
  static constexpr int64_t kBatchKeys = 512;     ///< Read at once.
  static constexpr int kMostBucketBits = 11;
  static constexpr int kKeysPerBucketBits = 3;
  static constexpr int kSpareBuckets = 16;
  static constexpr int64_t kListedShare =
      8;  ///< Candidates are listed once they are one in this many.
  static constexpr int64_t kTopShare = 32;  ///< TopK sorts if it wants more than one in this many.
  static constexpr int64_t kMostInserted = 32;  ///< Unless it wants no more than this.

  /// With up to so many keys for each of several quantiles, all of them are sorted.
  static constexpr int64_t kSortedPerQuantile = 16;

  static constexpr int64_t kMostUndealt = 16;      ///< So many keys are sorted by insertion.
  static constexpr int64_t kSharedKeys = 1 << 14;  ///< At least, for each thread of one sort.

  // Gathering scattered members.
  static constexpr int64_t kGatheredRows = 1 << 15;
  static constexpr int64_t kInterleavedBags = 1 << 10;

  // The set of distinct keys.
  static constexpr int64_t kSlotsPerKey = 3;
  static constexpr int kFirstSetBits = 15;
  static constexpr int kSetGrowthBits = 3;

  // The mode.
  static constexpr int64_t kWorthSifting =
      3;  ///< Sifting goes on while it drops one key in this many.
  static constexpr size_t kBucketsPerKey = 16;

  // The radix sort.
  static constexpr int64_t kCachedItems = 1 << 14;
  static constexpr int kCacheSets = 64;
  static constexpr int kLineBytes = 64;
  static constexpr int kMostInSet = 24;
  static constexpr int kHeldItems = 16;  ///< For each digit, where the cache's sets are crowded.
};

}  // namespace sheaf::detail
