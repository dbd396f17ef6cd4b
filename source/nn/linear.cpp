#include "sheaf/nn/linear.h"

#include <cmath>

#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/checks.h"

namespace sheaf::nn {

Linear::Linear(int64_t inputs, int64_t outputs, Generator& generator, Device device,
               DataType dtype) {
  if (inputs < 1 || outputs < 1) {
    detail::Fail("Linear", "needs inputs and outputs, but has ", inputs, " and ", outputs);
  }
  const double bound = 1 / std::sqrt(static_cast<double>(inputs));
  const auto draw = [&](const Shape& shape) -> XTensor {
    return ScaleAndShift(Uniform(shape, generator, device, dtype) - 0.5, 2 * bound)
        .set_requires_grad(true);
  };
  weight_ = draw({outputs, inputs});
  bias_ = draw({outputs});
}

XTensor Linear::operator()(const XTensor& x, Activation activation) const {
  detail::CheckAlike("Linear", x, weight_);
  const int64_t inputs = weight_.dim(1);
  if (x.order() == 0 || x.dim(-1) != inputs) {
    detail::Fail("Linear", "shape ", x.shape(), " does not end in the layer's ", inputs, " inputs");
  }
  if (x.order() == 2)
    return MatrixMul(x, weight_, {.transpose_b = true, .bias = bias_, .activation = activation});
  std::vector<int64_t> dims(x.shape().begin(), x.shape().end());
  dims.back() = weight_.dim(0);
  return Reshape((*this)(Reshape(x, {-1, inputs}), activation), dims);
}

}  // namespace sheaf::nn
