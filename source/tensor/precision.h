#pragma once

#include "sheaf/tensor/data_type.h"

namespace sheaf {

/// While one of these lives, the Float32 factors of its thread's matrix products, convolutions and
/// attention are rounded to `factors`, as are those of their gradients, whenever these are taken.
/// Results, gradients and all other operations stay in Float32.
class [[nodiscard]] MixedPrecision {
 public:
  /// Takes BFloat16, or Float32 to turn an outer scope off.
  explicit MixedPrecision(DataType factors);
  ~MixedPrecision();
  MixedPrecision(const MixedPrecision&) = delete;
  MixedPrecision& operator=(const MixedPrecision&) = delete;

 private:
  DataType before_;
};

namespace detail {

/// What factors of `dtype` are rounded to on this thread.
DataType FactorTypeFor(DataType dtype);

}  // namespace detail
}  // namespace sheaf
