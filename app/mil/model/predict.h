// What a model says of whole bags, and of their instances.
#pragma once

#include "mil/model/batches.h"
#include "mil/model/model.h"

namespace mil {

/// Each class's probability, a regression's value or the logarithm of a relative hazard; for each
/// task in turn.
using Prediction = std::vector<double>;

/// One task's part of a prediction, which is empty if that is.
Prediction PartOf(const Prediction& prediction, const Tasks& tasks, size_t task);

/// The position of the likeliest class of one task.
int64_t Likeliest(const Prediction& prediction);

/// What a model says of a bag's instances. They are in the order of the table, or of each source's
/// file in turn.
struct Explanation {
  struct Scores {
    int64_t about = 0;  ///< The positive class, or of more than two the bag's predicted one.
    /// The model's answer if its poolings see only one instance, uncentred: the log-odds of that
    /// class, or the value.
    std::vector<float> values;
  };

  int64_t bag = 0;
  std::vector<Scores> scores;          ///< For each task.
  std::vector<float> attention;        ///< Empty without that pooling.
  Indices table_rows;                  ///< In Dataset::table, if there is one;
  std::vector<sheaf::XTensor> coords;  ///< otherwise each source's, as in Stored.
};

struct Whereabouts {
  int64_t row = 0;  ///< From 1, in its bag of a table or else in its source.
  const Source* source = nullptr;
  std::span<const double> coords = {};
};

Whereabouts WhereaboutsOf(const Dataset& data, const Explanation& explanation, int64_t instance);

using Explain = std::function<void(const Explanation&)>;

struct PredictOptions {
  int64_t batch_rows = BatchLimits().rows;
  /// Gets each bag in turn. Every rank must have one or none, and the first rank's is called.
  Explain explain = {};
  /// Gets the number of bags in each batch that is done.
  std::function<void(double)> advance = {};
};

/// A prediction for each of `bags`, from all its rows, on the network's device. Each bag's
/// owner makes it, and every rank gets it.
std::vector<Prediction> Predict(const Model& model, const Dataset& data, const Indices& bags,
                                const PredictOptions& options = {});

}  // namespace mil
