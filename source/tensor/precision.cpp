#include "sheaf/tensor/precision.h"

#include "sheaf/tensor/fail.h"

namespace sheaf {
namespace {

thread_local DataType factor_type = DataType::Float32;

}  // namespace

MixedPrecision::MixedPrecision(DataType factors) : before_(factor_type) {
  if (factors != DataType::BFloat16 && factors != DataType::Float32)
    detail::Fail("MixedPrecision", "needs BFloat16, which has the range of Float32, not ", factors);
  factor_type = factors;
}

MixedPrecision::~MixedPrecision() { factor_type = before_; }

DataType detail::FactorTypeFor(DataType dtype) {
  return dtype == DataType::Float32 ? factor_type : dtype;
}

}  // namespace sheaf
