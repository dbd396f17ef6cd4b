#include "sheaf/autograd/nan_check.h"

#include <algorithm>
#include <cmath>

#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

bool HoldsNan(const XTensor& x) {
  return x.defined() && IsFloat(x.dtype()) &&
         std::isnan(Cast(ReduceMax(Detach(x)), DataType::Float64).Item<double>());
}

void RefuseNan(std::string_view operation, const XTensor& result, TensorList inputs) {
  const Watching unwatched(nullptr);
  if (!HoldsNan(result)) return;
  const bool inherited = std::any_of(inputs.begin(), inputs.end(), HoldsNan);
  Fail("NanCheck", operation, inherited ? " was given NaN, which is now" : " produced NaN,",
       " at element ", ArgMax(result).Item<int64_t>(), " of shape ", result.shape());
}

}  // namespace

NanCheck::NanCheck() : watching_(std::make_unique<Watching>(RefuseNan)) {}
NanCheck::~NanCheck() = default;

}  // namespace sheaf
