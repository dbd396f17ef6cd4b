// What a model says of whole bags, and of their instances.
#pragma once

#include "sheaf/mil/model/batches.h"
#include "sheaf/mil/model/pipeline.h"

namespace sheaf::mil {

/// Each class's probability, a regression's value or the logarithm of a relative hazard; for each
/// task in turn.
using Prediction = std::vector<double>;

/// One task's part of a prediction, which is empty if that is.
Prediction PartOf(const Prediction& prediction, const Tasks& tasks, size_t task);

/// Float64 `[bags, outputs]` on the CPU, with NaN for a prediction that is empty.
XTensor TensorOf(const std::vector<Prediction>& predictions, const Tasks& tasks);

/// The position of the likeliest class of one task.
int64_t Likeliest(const Prediction& prediction);

using Threshold = std::optional<double>;  ///< As in Task.

/// The position of the class that a bag is called: by the threshold, or else the likeliest.
int64_t Called(const Prediction& prediction, Threshold threshold);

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
  std::vector<Scores> scores;    ///< For each task.
  std::vector<float> attention;  ///< Empty without that pooling.
  Indices table_rows;            ///< In Cohort::table, if there is one;
  std::vector<XTensor> coords;   ///< otherwise each source's, as in Stored.
};

struct InstanceLocation {
  int64_t row = 0;  ///< From 1, in its bag of a table or else in its source.
  const Source* source = nullptr;
  std::span<const double> coords = {};
};

InstanceLocation LocationOf(const Cohort& data, const Explanation& explanation, int64_t instance);

/// Whether a model has a matrix of instances, and a network that has learnt from them.
bool ScoresInstances(const Pipeline& model);

using Explain = std::function<void(const Explanation&)>;

struct Predicting {
  int64_t batch_rows = BatchLimits().rows;
  /// Gets each bag in turn. Every rank must have one or none, and the first rank's is called.
  Explain explain = {};
  /// Gets the number of bags in each batch that is done.
  std::function<void(double)> advance = {};
};

/// A prediction for each of `bags`, from all its rows. The model is on the workplace's device. Each
/// bag's owner makes it, and every rank of the team gets it.
std::vector<Prediction> Predict(const Pipeline& model, const Cohort& data, const Indices& bags,
                                const Workplace& workplace, const Predicting& options = {});

}  // namespace sheaf::mil
