#include "sheaf/nn/layers.h"

#include <cmath>

#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/reduce/normalize.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/nn/checks.h"

namespace sheaf::nn {

using namespace detail;

Linear::Linear(int64_t inputs, int64_t outputs, Generator& generator, const LinearOptions& options)
    : activation_(options.activation) {
  const double bound = 1 / std::sqrt(static_cast<double>(Positive("Linear", "inputs", inputs)));
  const auto draw = [&](const Shape& shape) {
    return (Uniform(shape, generator) - 0.5) * (2 * bound);
  };
  weight_ = RegisterParameter("weight", draw({Positive("Linear", "outputs", outputs), inputs}));
  if (options.bias) bias_ = RegisterParameter("bias", draw({outputs}));
}

XTensor Linear::operator()(const XTensor& x) const {
  CheckInput("Linear", x, weight_);
  return MatrixMul(x, weight_, {.transpose_b = true, .bias = bias_, .activation = activation_});
}

Embedding::Embedding(int64_t count, int64_t width, Generator& generator)
    : weight_(RegisterParameter("weight", Normal({Positive("Embedding", "count", count),
                                                  Positive("Embedding", "width", width)},
                                                 generator))) {}

XTensor Embedding::operator()(const XTensor& indices) const { return Gather(weight_, indices); }

LayerNorm::LayerNorm(int64_t width, double epsilon)
    : weight_(RegisterParameter("weight", Ones({Positive("LayerNorm", "width", width)}))),
      bias_(RegisterParameter("bias", Zeros({width}))),
      epsilon_(Positive("LayerNorm", "epsilon", epsilon)) {}

XTensor LayerNorm::operator()(const XTensor& x) const {
  CheckInput("LayerNorm", x, weight_);
  return Cast(
      NormalizeRows(AtLeast32Bits(x), AtLeast32Bits(weight_), AtLeast32Bits(bias_), epsilon_),
      x.dtype());
}

Dropout::Dropout(double rate, Generator& generator)
    : rate_(Share("Dropout", "rate", rate)),
      generator_(RegisterGenerator("generator", Generator(generator()))) {}

XTensor Dropout::operator()(const XTensor& x) const {
  return sheaf::Dropout(x, training() ? rate_ : 0, *generator_);
}

Sequential::Sequential(const std::vector<Layer>& layers) : layers_(layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].module_) RegisterModule(std::to_string(i), *layers[i].module_);
  }
}

XTensor Sequential::operator()(const XTensor& x) const {
  XTensor y = x;
  for (const Layer& layer : layers_) y = layer.function_(y);
  return y;
}

}  // namespace sheaf::nn
