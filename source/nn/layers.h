// Layers that turn one tensor into another.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "sheaf/core/image/image.h"
#include "sheaf/core/math/activation.h"
#include "sheaf/core/segment/segments.h"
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

/// Divides the last dimension by the root of its mean square, then applies a learnt weight (Zhang
/// and Sennrich, 2019).
class RmsNorm : public Module {
 public:
  /// `epsilon` is added to the mean square.
  explicit RmsNorm(int64_t width, double epsilon = 1e-6);

  /// Keeps the shape `[..., width]`.
  XTensor operator()(const XTensor& x) const;

  /// The weight, of shape `[width]`.
  const XTensor& weight() const { return weight_; }

 private:
  XTensor weight_;
  double epsilon_;
};

/// sheaf::Dropout while training, and otherwise nothing.
class Dropout : public Module {
 public:
  /// Seeds a generator of its own with one draw from `generator`.
  Dropout(double rate, Generator& generator);

  /// Keeps the shape.
  XTensor operator()(const XTensor& x) const;

  /// The fraction of elements that it drops while training.
  double rate() const { return rate_; }
  /// Its own generator, from which each call that drops any draws once.
  Generator& generator() const { return *generator_; }

 private:
  double rate_;
  RegisteredGenerator generator_;
};

/// Any module or function that turns a tensor, or a tensor and its bags, into a tensor, as
/// Sequential holds it.
class Layer {
  template <class L, class... Bags>
  static constexpr bool kTakes = std::is_invocable_r_v<XTensor, const L&, const XTensor&, Bags...>;

 public:
  /// Holds `layer`.
  template <class L, std::enable_if_t<kTakes<L> || kTakes<L, const Segments&>, int> = 0>
  Layer(L layer) : needs_bags_(!kTakes<L>) {
    if constexpr (std::derived_from<L, Module>) {
      module_ = std::make_shared<const Module>(layer);
      detail::NoteClass(layer, detail::SignatureFor<L>());
    }
    function_ = [call = std::move(layer)](const XTensor& x,
                                          [[maybe_unused]] const Segments* bags) -> XTensor {
      if constexpr (!kTakes<L, const Segments&>) {
        return call(x);
      } else if constexpr (!kTakes<L>) {
        return call(x, *bags);
      } else {
        return bags != nullptr ? call(x, *bags) : call(x);
      }
    };
  }

 private:
  friend class Sequential;

  std::function<XTensor(const XTensor&, const Segments*)> function_;
  std::shared_ptr<const Module> module_;  ///< Until it is registered.
  bool needs_bags_;
  bool is_function_ = true;
};

/// Layers one after another, named by their positions from 0. A function among them may use only
/// layers that are registered in the same network; any other is an error when it is called.
class Sequential : public Module {
 public:
  /// From a list such as `{nn::Linear(8, 4, generator), Gelu}`.
  Sequential(std::initializer_list<Layer> layers) : Sequential(std::vector<Layer>(layers)) {}
  explicit Sequential(const std::vector<Layer>& layers);

  /// Gives `x` to the first layer, and each result to the next.
  XTensor operator()(const XTensor& x) const { return Run(x, nullptr); }

  /// The same, and gives `bags` to each layer that takes them, such as a pooling.
  XTensor operator()(const XTensor& x, const Segments& bags) const { return Run(x, &bags); }

 protected:
  /// Whether the input is added to the result.
  bool is_residual_ = false;

 private:
  XTensor Run(const XTensor& x, const Segments* bags) const;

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
