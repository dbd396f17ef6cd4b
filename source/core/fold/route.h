// Which kernels a reduction takes. route.cpp lists them, with when each applies.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

struct Slicing;

enum class Route { Whole, Rows, Keys, Planned };

/// What is wanted of each slice, as far as it matters to the route.
enum class Sought {
  Totals,         ///< A sum, mean or count, with at most a weight for each row or element.
  Peaks,          ///< An extreme or its index, or a log-sum-exp.
  Moments,        ///< A variance or a standard deviation.
  Other,          ///< Any other fold.
  Softmax,        ///< A softmax, its logarithm, or the gradient of either.
  MaskedSoftmax,  ///< A softmax or its logarithm with a mask.
  Teams           ///< SoftmaxSum, Standardize or its gradient.
};

struct Reducing {
  Sought sought;
  const Slicing& slicing;
  DataType dtype;
  Device device;
  bool has_whole_kernel = false;  ///< For a fold; see whole.h.
};

/// It depends on shapes alone, and not on which tables the bags happen to have, so the bits of a
/// result do not depend on what was done before.
Route ChooseRoute(const Reducing& work);

/// For tests: while it lives, this thread takes `route` wherever that can do the work at all.
class ForcedRoute {
 public:
  explicit ForcedRoute(Route route);
  ~ForcedRoute();
  ForcedRoute(const ForcedRoute&) = delete;
  ForcedRoute& operator=(const ForcedRoute&) = delete;

  /// How often it has been taken.
  int64_t uses() const { return uses_; }

 private:
  friend Route ChooseRoute(const Reducing& work);

  Route route_;
  ForcedRoute* outer_;
  int64_t uses_ = 0;
};

}  // namespace sheaf::detail
