// Layers that standardise each feature among rows: those of a bag, or of a whole batch.
#pragma once

#include "sheaf/core/reduce/standardize.h"
#include "sheaf/nn/module.h"

namespace sheaf::nn {

/// The options of BagNorm, given by name.
struct BagNormOptions {
  double epsilon = 1e-5;  ///< Added to the variance.
  /// Whether each feature learns how much of the mean to subtract, as in GraphNorm.
  bool mean_scale = false;
};

/// Brings each feature to mean 0 and variance 1 in each bag, then applies a learnt weight and bias.
class BagNorm : public Module {
 public:
  /// For rows of `width` features.
  explicit BagNorm(int64_t width, const BagNormOptions& options = {});

  /// Keeps the shape `[rows, width]`. Each row must be in exactly one bag.
  XTensor operator()(const XTensor& x, const Segments& bags) const;

 private:
  StandardizeOptions options_;
};

/// The options of BatchNorm, given by name.
struct BatchNormOptions {
  double epsilon = 1e-5;  ///< Added to the variance.
  double momentum = 0.1;  ///< A batch's weight in the running statistics.
};

/// Brings each feature to mean 0 and variance 1, then applies a learnt weight and bias. In training
/// mode it takes the batch's statistics and updates the running ones, which evaluation takes.
class BatchNorm : public Module {
 public:
  /// For `width` features or channels.
  explicit BatchNorm(int64_t width, const BatchNormOptions& options = {});

  /// Keeps the shape `[batch, width, ...]`. Training needs at least two values of each feature.
  XTensor operator()(const XTensor& x) const;

  /// The running mean of each feature.
  const XTensor& running_mean() const { return running_mean_; }

  /// The running variance of each feature, with Bessel's correction.
  const XTensor& running_variance() const { return running_variance_; }

 private:
  XTensor Train(const XTensor& rows) const;
  XTensor Evaluate(const XTensor& x) const;

  StandardizeOptions options_;
  double momentum_;
  XTensor running_mean_, running_variance_, batches_;
};

}  // namespace sheaf::nn
