#include "sheaf/tensor/types.h"

#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace sheaf {

std::ostream& operator<<(std::ostream& out, DataType dtype) {
  constexpr std::array kNames = {"Float32", "Float64", "Float16", "BFloat16",
                                 "Int32",   "Int64",   "Bool"};
  return out << kNames.at(static_cast<size_t>(dtype));
}

Scalar detail::LimitOf(DataType dtype, bool highest) {
  if (IsFloat(dtype)) return highest ? HUGE_VAL : -HUGE_VAL;
  Scalar limit = 0;
  VisitAmong<int32_t, int64_t, bool>(dtype, [&]<class T>(T) {
    limit = highest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
  });
  return limit;
}

detail::Number::Number(const char* operation, Scalar value, DataType dtype)
    : real(value.real_), whole(value.whole_) {
  if (IsFloat(dtype)) return;
  bool fits = value.is_whole_;
  if (!fits && real == std::trunc(real) && real >= -0x1p63 && real < 0x1p63) {
    whole = static_cast<int64_t>(real);
    fits = true;
  }
  if (dtype == DataType::Int32) fits = fits && std::in_range<int32_t>(whole);
  if (dtype == DataType::Bool) fits = fits && (whole == 0 || whole == 1);
  if (!fits) Fail(operation, dtype, " cannot hold the number ", real);
}

}  // namespace sheaf
