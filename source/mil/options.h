// The options of Sheaf::mil's jobs, given by name. They are named as sheaf-mil's flags are, and its
// manual says more of each.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "sheaf/mil/results.h"
#include "sheaf/tensor/device.h"

namespace sheaf::mil {

/// Where a job runs, and how its caller follows it. The callbacks are called one at a time, but not
/// always on the caller's thread. What they throw ends the job.
struct RunOptions {
  /// By default a Model's own device, and for training the GPU where that is quicker.
  std::optional<Device> device = {};
  /// How many bytes of the bags' rows are kept on the GPU, and again of their files on the host. By
  /// default it is about half of what each has. It changes no result.
  std::optional<int64_t> memory = {};
  std::function<void(const Notice&)> on_notice = {};
  /// Gets the name of a stage, such as `training`, and the fraction of it that is done.
  std::function<void(std::string_view stage, double share)> on_progress = {};
  /// Makes the job throw Cancelled after its current batch.
  std::stop_token stop = {};
};

/// All that decides what is learnt. What is left open comes from the recipe.
struct TrainOptions {
  std::string recipe = {};                   ///< `standard`, `shares` or `totals`.
  std::vector<std::string> pool = {};        ///< Such as `attention`, `max` and `mean`.
  std::vector<int64_t> hidden = {256, 64};   ///< The widths of the encoder's layers.
  std::optional<double> dropout = {};        ///< The dropout rate between layers.
  std::optional<double> input_dropout = {};  ///< The dropout rate of the features.
  std::optional<double> centring = {};       ///< How much of its bag's mean a row loses.
  std::string extremes = {};                 ///< `compress`, `clip` or `keep`.
  int64_t ensemble = 1;                      ///< How many networks are trained and averaged.
  std::optional<int> epochs = {};
  std::optional<double> learning_rate = {};
  std::optional<double> weight_decay = {};
  std::optional<int64_t> batch_bags = {};   ///< By default 8, and more of many nested samples.
  int64_t batch_rows = 32768;               ///< A larger bag is a batch of its own.
  std::optional<int64_t> sample_rows = {};  ///< How many rows of a larger bag an epoch draws.
  bool balance = false;                     ///< Whether each class weighs the same.
  std::string precision = {};               ///< Of the matrix products: `fp32` or `bf16`.
  std::optional<int> patience = {};         ///< Epochs without a lower validation loss.
  bool tune = false;                        ///< Whether validation chooses the recipe.
  bool calibration = true;                  ///< Whether inner folds calibrate the outputs.
  bool early_stopping = true;               ///< For survival: whether they choose the last epoch.
  uint64_t seed = 0;
  /// Of two classes, from which probability a bag is called positive: such as `0.3`, or
  /// `sensitivity=0.95` for the one that finds this fraction of the positive bags in the inner
  /// folds.
  std::string threshold = {};
  /// What predicts: the `network`, the `ridge` model on aggregates, or `both`, weighed by the inner
  /// folds. That is the default, but for flat bags with a chosen `pool` or without calibration.
  std::string parts = {};
};

/// The options of CrossValidate, beside those of the training in each fold.
struct FoldOptions {
  /// By default the data's own folds or splits, or else 10 stratified folds.
  std::optional<int64_t> folds = {};
  int64_t repeats = 1;
  /// The samples for the confidence intervals: by default 1,000, or none if that would take long.
  std::optional<int64_t> bootstrap = {};
};

/// The options of a Model's jobs.
struct PredictOptions {
  bool allow_shift = false;          ///< Accepts features that are far from the training bags'.
  bool allow_unseen = false;         ///< Accepts a column in which most categories are new.
  bool allow_training_bags = false;  ///< Lets Evaluate score bags that the model was trained on.
  bool instances = false;            ///< Has Predict of a Dataset score each instance too.
  int64_t batch_rows = 32768;        ///< The most rows at once. A longer bag is taken in pieces.
  std::optional<int64_t> bootstrap = {};  ///< For Evaluate, as in FoldOptions.
  int64_t reasons = 0;  ///< How many Predict gives for each bag and task, at most.
};

}  // namespace sheaf::mil
