#include "sheaf/nn/layers.h"

#include <array>
#include <cmath>
#include <optional>

#include "sheaf/core/index/index.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/reduce/normalize.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/nn/checks.h"
#include "sheaf/nn/node.h"
#include "sheaf/nn/use_check.h"

namespace sheaf::nn {

using namespace detail;

namespace {

/// A weight or a bias for results that each have so many inputs.
XTensor Drawn(const Shape& shape, int64_t inputs, Generator& generator) {
  return (Uniform(shape, generator) - 0.5) * (2 * (1 / std::sqrt(static_cast<double>(inputs))));
}

}  // namespace

Linear::Linear(int64_t inputs, int64_t outputs, Generator& generator, const LinearOptions& options)
    : activation_(options.activation) {
  Positive("Linear", "inputs", inputs);
  Positive("Linear", "outputs", outputs);
  constexpr std::array kActivations = {"", "Rectify", "Sigmoid", "Tanh"};
  Describe(*this, "Linear", kActivations.at(static_cast<size_t>(activation_)));
  weight_ = RegisterParameter("weight", Drawn({outputs, inputs}, inputs, generator));
  if (options.bias) bias_ = RegisterParameter("bias", Drawn({outputs}, inputs, generator));
}

XTensor Linear::operator()(const XTensor& x) const {
  CheckInput("Linear", x, weight_);
  return MatrixMul(x, weight_, {.transpose_b = true, .bias = bias_, .activation = activation_});
}

Conv2d::Conv2d(int64_t inputs, int64_t outputs, Size2d window, Generator& generator,
               const Conv2dOptions& options)
    : options_{options.stride, options.padding} {
  constexpr const char* kName = "Conv2d";
  const Shape shape{Positive(kName, "outputs", outputs), Positive(kName, "inputs", inputs),
                    Positive(kName, "the window's height", window.height),
                    Positive(kName, "the window's width", window.width)};
  const int64_t filter = shape.size() / outputs;
  weight_ = RegisterParameter("weight", Drawn(shape, filter, generator));
  if (options.bias) options_.bias = RegisterParameter("bias", Drawn({outputs}, filter, generator));
}

XTensor Conv2d::operator()(const XTensor& x) const { return Convolve2d(x, weight_, options_); }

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

RmsNorm::RmsNorm(int64_t width, double epsilon)
    : weight_(RegisterParameter("weight", Ones({Positive("RmsNorm", "width", width)}))),
      epsilon_(Positive("RmsNorm", "epsilon", epsilon)) {}

XTensor RmsNorm::operator()(const XTensor& x) const {
  CheckInput("RmsNorm", x, weight_);
  return Cast(NormalizeRows(AtLeast32Bits(x), AtLeast32Bits(weight_), {}, epsilon_), x.dtype());
}

Dropout::Dropout(double rate, Generator& generator)
    : rate_(Share("Dropout", "rate", rate)),
      generator_(RegisterGenerator("generator", Generator(generator()))) {
  Describe(*this, "Dropout", "rate ", rate);
}

XTensor Dropout::operator()(const XTensor& x) const {
  return sheaf::Dropout(x, training() ? rate_ : 0, *generator_);
}

Sequential::Sequential(const std::vector<Layer>& layers) : layers_(layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    layers_[i].is_function_ = !layers[i].module_;
    if (const auto module = std::exchange(layers_[i].module_, nullptr)) {
      RegisterModule(std::to_string(i), *module);
    } else {
      ModuleAccess::NodeOf(*this)->Add({.name = std::to_string(i)});
    }
  }
}

XTensor Sequential::Run(const XTensor& x, const Segments* bags) const {
  XTensor y = x;
  for (const Layer& layer : layers_) {
    std::optional<UseCheck> check;
    if (layer.needs_bags_ && bags == nullptr)
      Fail("Sequential", "layer ", &layer - layers_.data(), " needs bags; call it with (x, bags)");
    if (layer.is_function_) check.emplace("Sequential", *this, y);
    y = layer.function_(y, bags);
  }
  if (!is_residual_) return y;
  if (y.shape() != x.shape())
    Fail("Residual", "its layers turn shape ", x.shape(), " into ", y.shape());
  return x + y;
}

}  // namespace sheaf::nn
