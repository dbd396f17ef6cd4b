// What a model says of whole bags, and of their instances.
#pragma once

#include "mil/model/batches.h"
#include "mil/model/model.h"

namespace mil {

/// Each class's probability, or for a regression the one value.
using Prediction = std::vector<double>;

/// The position of the likeliest class.
int64_t Likeliest(const Prediction& prediction);

struct InstanceScore {
  int64_t bag = 0;
  int64_t row = 0;         ///< Within its bag, from 1, in the file's order.
  int64_t table_row = -1;  ///< In Dataset::table, if there is one.
  int64_t about = 0;       ///< The positive class, or of more than two the bag's predicted one.
  /// The model's answer if its poolings see only this instance: the log-odds of that class, or the
  /// value.
  float score = 0;
  std::optional<float> attention;
  std::vector<double> coords;
};

struct PredictOptions {
  int64_t batch_rows = BatchLimits().rows;
  /// Gets the instances of each bag in turn, in the file's order.
  std::function<void(const std::vector<InstanceScore>&)> explain = {};
  /// Gets the number of bags in each batch that is done.
  std::function<void(double)> advance = {};
};

/// A prediction for each of `bags`, from all its rows, on the network's device.
std::vector<Prediction> Predict(const Model& model, const Dataset& data, const Indices& bags,
                                const PredictOptions& options = {});

}  // namespace mil
