#pragma once

#include "sheaf/operations/array.h"

namespace sheaf::operations {

/// A 64-bit hash of each of some arrays, which tells later whether they still hold the same. It
/// stays on their device. A change of one element always shows; any other hides once in 2^64.
class Fingerprint {
 public:
  /// There must be at least one array, and all must be on one device.
  explicit Fingerprint(const Arrays& arrays);

  /// Whether as many arrays, of the same sizes and types, have the same elements. It waits for a
  /// GPU.
  bool Matches(const Arrays& arrays) const;

  /// The same without the wait, for a caller who has good reason to believe that they match. If
  /// they do not, an assertion fails on the GPU before any later work runs there.
  bool MatchesOrAsserts(const Arrays& arrays) const;

 private:
  XTensor hashes_;
};

}  // namespace sheaf::operations
