#include "sheaf/operations/length.h"

#include "sheaf/tensor/fail.h"

namespace sheaf::operations {

Length Length::Of(Arithmetic arithmetic, const Length& a, const Length& b) {
  if (const Symbol* const symbol = a.symbol_ ? a.symbol() : b.symbol())
    return symbol->Apply(arithmetic, a, b);
  if (arithmetic == Arithmetic::Divide) return a.value_ / b.value_;
  int64_t result = 0;
  if (arithmetic == Arithmetic::Add ? __builtin_add_overflow(a.value_, b.value_, &result)
                                    : __builtin_mul_overflow(a.value_, b.value_, &result))
    detail::Fail("Shape", "a size made of ", a.value_, " and ", b.value_, " is too large");
  return result;
}

}  // namespace sheaf::operations
