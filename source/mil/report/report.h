// A cross-validation as one HTML page, which loads nothing and runs nothing.
#pragma once

#include <map>
#include <ostream>

#include "sheaf/mil/report/chart.h"
#include "sheaf/mil/score/validation.h"

namespace sheaf::mil {

class Report {
 public:
  /// `validation` must have been traced.
  Report(const Problem& problem, const Validation& validation);

  /// Takes what a model says of a bag that it scored, once for each bag.
  void Add(const Pipeline& model, const Explanation& explanation);

  void Write(std::ostream& out, const Recipe& recipe, const std::vector<Estimate>& estimates,
             const std::vector<Notice>& notices) const;

 private:
  /// How a bag fared, in the task and the prediction where that was worst.
  struct Verdict {
    double error = -1;
    bool is_wrong = false;
    size_t task = 0;
    Prediction prediction = {};
  };

  void Judge();
  std::string LabelOf(int64_t bag, size_t task) const;
  std::string AnswerOf(int64_t bag) const;
  std::string Mistakes() const;
  std::string TopInstances() const;
  std::string HeatMaps() const;

  const Problem& problem_;
  const Validation& validation_;
  std::vector<Verdict> verdicts_;
  Indices worst_first_;                      ///< The bags that were scored.
  std::map<int64_t, std::string> pictures_;  ///< For the bags that get one.
  std::multimap<float, Cells, std::greater<>> top_;
};

}  // namespace sheaf::mil
