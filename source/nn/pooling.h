// Layers that turn each bag of rows into one row: `[N, width]` into `[bags, ...]`. An empty bag
// gives 0. For bags of bags, pool the result again with Segments over the bags.
#pragma once

#include <functional>
#include <vector>

#include "sheaf/core/segment/segments.h"
#include "sheaf/nn/layers.h"

namespace sheaf::nn {

/// Any pooling layer. A variable of this type can hold each of those below.
class Pooling : public Module {
 public:
  /// What a pooling computes.
  using Function = std::function<XTensor(const XTensor& x, const Segments& bags)>;

  /// A pooling of your own, without parameters. Using a layer of another network in it is an error.
  explicit Pooling(Function function);

  /// Pools the rows of the matrix `x`.
  XTensor operator()(const XTensor& x, const Segments& bags) const;

  /// The width of its result for rows of `width` features, which the next layer needs. It finds
  /// that by pooling no rows, so it refuses a width that its parameters do not fit.
  int64_t OutputWidth(int64_t width) const;

 protected:
  /// For a pooling that registers its parameters first, and then calls `set_function`.
  Pooling() = default;

  /// Sets what the pooling computes, which must not capture `this`.
  void set_function(Function function) { function_ = std::move(function); }

 private:
  Function function_;
};

/// Each feature's sum.
struct SumPooling : Pooling {
  SumPooling();
};

/// Each feature's mean.
struct MeanPooling : Pooling {
  MeanPooling();
};

/// Each feature's maximum.
struct MaxPooling : Pooling {
  MaxPooling();
};

/// log(mean(exp(r * x))) / r, which goes from the mean to the maximum as r grows.
struct LogSumExpPooling : Pooling {
  /// Each feature learns its own r > 0, starting from `r`.
  explicit LogSumExpPooling(int64_t width, double r = 1);
};

/// mean(|x|^p)^(1/p).
struct NormPooling : Pooling {
  /// Each feature learns its own p > 1, starting from `p`.
  explicit NormPooling(int64_t width, double p = 2);
};

/// The mean of each feature's k largest values, or of all in a bag of fewer.
struct TopKPooling : Pooling {
  explicit TopKPooling(int64_t k);
};

/// Each feature's quantile `q`, interpolated linearly.
struct QuantilePooling : Pooling {
  explicit QuantilePooling(double q = 0.5);
};

/// One feature: log(1 + the number of rows).
struct SizePooling : Pooling {
  SizePooling();
};

/// The options of AttentionPooling, given by name.
struct AttentionOptions {
  int64_t hidden = 64;  ///< The width of the layer that scores a row.
  int64_t heads = 1;  ///< Each weights all the features, so the result is `[bags, heads * width]`.
  bool gated = true;  ///< Whether that layer's tanh is multiplied by a sigmoid gate.
};

/// A mean with learnt weights (Ilse, Tomczak and Welling, 2018).
class AttentionPooling : public Pooling {
 public:
  /// For rows of `width` features.
  AttentionPooling(int64_t width, Generator& generator, const AttentionOptions& options = {});

  /// Each row's score for each head, `[N, heads]`; Softmax over the bags turns them into weights.
  XTensor Scores(const XTensor& x) const { return scores_(x); }

 private:
  std::function<XTensor(const XTensor&)> scores_;
};

/// Several poolings side by side, named by their positions from 0.
struct ConcatenatedPooling : Pooling {
  /// From a list such as `{nn::MeanPooling(), nn::MaxPooling()}`.
  explicit ConcatenatedPooling(const std::vector<Pooling>& parts);
};

/// Another pooling, with a learnt row for empty bags.
struct LearntEmptyPooling : Pooling {
  /// `width` is that of the result; the row starts at 0.
  LearntEmptyPooling(const Pooling& pooling, int64_t width);
};

}  // namespace sheaf::nn
