// Why a model answers as it does.
#pragma once

#include "sheaf/mil/model/predict.h"

namespace sheaf::mil {

struct ReasonsAndImportance {
  /// For each bag, those with the largest effects, for each task in turn.
  std::vector<std::vector<Reason>> reasons;
  std::vector<Importance> fields;  ///< Among the bags, the greatest first.
};

/// At most `count` reasons for each of `bags`. As with Predict, the model is on the workplace's
/// device, and every rank of the team takes part and gets them all. It refuses a model of
/// nothing but a matrix that is no small table.
ReasonsAndImportance ReasonsFor(const Pipeline& model, const Cohort& data, const Indices& bags,
                                const Workplace& workplace, int64_t count);

/// The fields among at most a thousand of `bags`, in the same way. A matrix by itself has none,
/// unless it is a small table whose features have names.
std::vector<Importance> ImportantFields(const Pipeline& model, const Cohort& data,
                                        const Indices& bags, const Workplace& workplace);

/// The mean of several lists.
std::vector<Importance> MeanImportances(const std::vector<std::vector<Importance>>& lists);

}  // namespace sheaf::mil
