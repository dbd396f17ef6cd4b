// Results in memory that the caller has set aside, as compilers do, for the most part with no copy.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// While one of these lives, an allocation of its thread that has the size of one of the tensors
/// gets that tensor's memory, if no other has it. So a result is usually made where it belongs.
class Destinations {
 public:
  explicit Destinations(std::vector<XTensor> tensors);
  ~Destinations();
  Destinations(const Destinations&) = delete;
  Destinations& operator=(const Destinations&) = delete;

  /// Gives out no more memory, and copies each result that is not yet in its tensor. They have as
  /// many bytes as their tensors.
  void Fill(std::vector<XTensor> results);

  /// Memory of one of this thread's destinations, or null.
  static std::shared_ptr<void> Take(Device device, int64_t bytes);
  /// Whether this thread has destinations, but is within an OwnCacheScope.
  static bool IsAvoided();

 private:
  std::vector<XTensor> tensors_;
  std::vector<std::weak_ptr<void>> takers_;
  bool is_open_ = true;
  Destinations* outer_;
};

/// Under Destinations, what is allocated while one of these is on comes from Sheaf's own cache. A
/// compiler plans all of its allocator's memory, and expects a call to keep none but its results.
class OwnCacheScope {
 public:
  explicit OwnCacheScope(bool is_on);
  ~OwnCacheScope();
  OwnCacheScope(const OwnCacheScope&) = delete;
  OwnCacheScope& operator=(const OwnCacheScope&) = delete;

 private:
  bool was_on_;
};

}  // namespace sheaf::detail
