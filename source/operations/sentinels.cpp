#include "sheaf/operations/sentinels.h"

#include <cmath>
#include <limits>

#include "sheaf/core/math/compare.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/types.h"
#include "sheaf/tensor/xlink.h"

namespace sheaf::operations {
namespace {

using namespace detail;

Scalar FiniteLimit(DataType dtype, bool is_highest) {
  if (!IsFloat(dtype)) return LimitOf(dtype, is_highest);
  const double highest = dtype == DataType::Float16    ? 65504
                         : dtype == DataType::BFloat16 ? 0x1.FEp127
                         : dtype == DataType::Float32  ? std::numeric_limits<float>::max()
                                                       : std::numeric_limits<double>::max();
  return is_highest ? highest : -highest;
}

XTensor Reaches(const XTensor& values, bool is_highest) {
  const Scalar limit = FiniteLimit(values.dtype(), is_highest);
  return is_highest ? GreaterOrEqual(values, limit) : LessOrEqual(values, limit);
}

/// Whether it is known, without waiting for a GPU, that no value reaches the limit.
bool AreAllShort(const XTensor& values, bool is_highest) {
  if (values.device().is_cuda()) return false;
  const NoGrad no_grad;
  const XTensor extreme = is_highest ? ReduceMax(values) : ReduceMin(values);
  const double limit =
      Number("Limit", FiniteLimit(values.dtype(), is_highest), values.dtype()).real;
  const auto found = Cast(extreme, DataType::Float64).Item<double>();
  return is_highest ? found < limit : found > limit;
}

}  // namespace

Tensors LimitsAsEmpty(Tensors extremes, bool are_smallest) {
  if (extremes[0].dtype() == DataType::Bool || AreAllShort(extremes[0], are_smallest))
    return extremes;
  const XTensor is_empty = Reaches(extremes[0], are_smallest);
  extremes[0] = Where(is_empty, 0, extremes[0]);
  if (extremes.size() > 1) extremes[1] = Where(is_empty, -1, extremes[1]);
  return extremes;
}

Tensors HeldAtLimits(Tensors extremes, bool are_smallest) {
  XTensor& values = extremes[0];
  if (!IsFloat(values.dtype()) || IsHalf(values.dtype()) || AreAllShort(values, are_smallest))
    return extremes;
  const Scalar limit = FiniteLimit(values.dtype(), are_smallest);
  values = are_smallest ? Minimum(values, limit) : Maximum(values, limit);
  return extremes;
}

XTensor MadeFinite(const XTensor& values) {
  return Where(Equal(values, -HUGE_VAL), 0, Minimum(values, FiniteLimit(values.dtype(), true)));
}

}  // namespace sheaf::operations
