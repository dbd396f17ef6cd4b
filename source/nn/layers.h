// Layers that turn one tensor into another.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "sheaf/core/image/image.h"
#include "sheaf/core/math/activation.h"
#include "sheaf/nn/embedding.h"
#include "sheaf/nn/module.h"

namespace sheaf::nn {

/// The options of Linear, given by name.
struct LinearOptions {
  bool bias = true;                          ///< Whether there is a bias.
  Activation activation = Activation::None;  ///< Applied to the result, in the same pass.
};

/// x * weight' + bias, along the last dimension.
class Linear : public Module {
 public:
  /// Draws the weight and the bias evenly from within 1 / sqrt(inputs) of 0.
  Linear(int64_t inputs, int64_t outputs, Generator& generator, const LinearOptions& options = {});

  /// Turns `[..., inputs]` into `[..., outputs]`.
  XTensor operator()(const XTensor& x) const;

  /// The weight, of shape `[outputs, inputs]`.
  const XTensor& weight() const { return weight_; }

  /// The bias, of shape `[outputs]`, or an undefined tensor.
  const XTensor& bias() const { return bias_; }

 private:
  XTensor weight_;
  XTensor bias_;
  Activation activation_;
};

/// The options of Conv2d, given by name.
struct Conv2dOptions {
  Size2d stride = 1;   ///< From one window to the next.
  Size2d padding = 0;  ///< Zeros at each edge.
  bool bias = true;    ///< Whether there is a bias.
};

/// Convolve2d with a learnt weight and bias.
class Conv2d : public Module {
 public:
  /// Draws them evenly from within 1 / sqrt(the size of a filter) of 0.
  Conv2d(int64_t inputs, int64_t outputs, Size2d window, Generator& generator,
         const Conv2dOptions& options = {});

  /// Turns `[batch, inputs, height, width]` into `[batch, outputs, ...]`.
  XTensor operator()(const XTensor& x) const;

  /// The weight, of shape `[outputs, inputs, height, width]`.
  const XTensor& weight() const { return weight_; }

  /// The bias, of shape `[outputs]`, or an undefined tensor.
  const XTensor& bias() const { return options_.bias; }

 private:
  XTensor weight_;
  Convolve2dOptions options_;
};

/// Brings the last dimension to mean 0 and variance 1, then applies a learnt weight and bias.
class LayerNorm : public Module {
 public:
  /// `epsilon` is added to the variance.
  explicit LayerNorm(int64_t width, double epsilon = 1e-5);

  /// Keeps the shape `[..., width]`.
  XTensor operator()(const XTensor& x) const;

 private:
  XTensor weight_;
  XTensor bias_;
  double epsilon_;
};

/// sheaf::Dropout while training, and otherwise nothing.
class Dropout : public Module {
 public:
  /// Seeds a generator of its own with one draw from `generator`.
  Dropout(double rate, Generator& generator);

  /// Keeps the shape.
  XTensor operator()(const XTensor& x) const;

 private:
  double rate_;
  std::shared_ptr<Generator> generator_;
};

/// Any module or function from a tensor to a tensor, as Sequential holds it.
class Layer {
 public:
  /// Holds `layer`.
  template <class L,
            std::enable_if_t<std::is_invocable_r_v<XTensor, const L&, const XTensor&>, int> = 0>
  Layer(L layer) {
    if constexpr (std::derived_from<L, Module>) module_ = std::make_shared<const Module>(layer);
    function_ = std::move(layer);
  }

 private:
  friend class Sequential;

  std::function<XTensor(const XTensor&)> function_;
  std::shared_ptr<const Module> module_;
};

/// Layers one after another, named by their positions from 0. A function among them may use only
/// layers that are registered in the same network; any other is an error when it is called.
class Sequential : public Module {
 public:
  /// From a list such as `{nn::Linear(8, 4, generator), Gelu}`.
  Sequential(std::initializer_list<Layer> layers) : Sequential(std::vector<Layer>(layers)) {}
  explicit Sequential(const std::vector<Layer>& layers);

  /// Gives `x` to the first layer, and each result to the next.
  XTensor operator()(const XTensor& x) const;

 protected:
  /// Whether the input is added to the result.
  bool is_residual_ = false;

 private:
  std::vector<Layer> layers_;
};

/// The input plus what its layers, one after another, make of it. They must keep its shape.
struct Residual : Sequential {
  /// From a list such as `{nn::LayerNorm(8), nn::Linear(8, 8, generator), Gelu}`, or one layer.
  Residual(std::initializer_list<Layer> layers) : Residual(std::vector<Layer>(layers)) {}
  explicit Residual(const Layer& layer) : Residual(std::vector<Layer>{layer}) {}
  explicit Residual(const std::vector<Layer>& layers) : Sequential(layers) { is_residual_ = true; }
};

}  // namespace sheaf::nn
