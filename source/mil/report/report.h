// A cross-validation or an evaluation as one HTML page, which loads nothing and runs nothing.
#pragma once

#include <filesystem>
#include <map>
#include <ostream>

#include "sheaf/mil/report/chart.h"
#include "sheaf/mil/score/findings.h"
#include "sheaf/mil/score/validation.h"

namespace sheaf::mil {

class Report {
 public:
  /// `trials` are the folds of each repeat in turn.
  Report(const Problem& problem, std::span<const Trial> trials);

  /// Takes what a model says of a bag that it scored, once for each bag.
  void Add(const Pipeline& model, const Explanation& explanation);

  /// Of a cross-validation, which must have been traced.
  void Write(std::ostream& out, const Findings& findings, const std::vector<Notice>& notices,
             const Recipe& recipe, const Validation& validation) const;

  /// Of the evaluation of the model in a file.
  void Write(std::ostream& out, const Findings& findings, const std::vector<Notice>& notices,
             const std::filesystem::path& model) const;

 private:
  /// How a bag fared, in the task and the prediction where that was worst.
  struct WorstResult {
    double error = -1;
    bool is_wrong = false;
    size_t task = 0;
    Prediction prediction = {};
    int64_t call = 0;  ///< Of classes.
  };

  void Judge(const Trial& first);
  std::string LabelOf(int64_t bag, size_t task) const;
  std::string AnswerOf(int64_t bag) const;
  std::string Mistakes() const;
  std::string TopInstances() const;
  std::string HeatMaps() const;
  /// The `method` is a sentence's end, and the `charts` stand after those of the outcomes.
  std::string Page(const char* kind, const std::string& method, const Findings& findings,
                   const std::vector<Notice>& notices, const std::string& charts) const;

  const Problem& problem_;
  const char* which_;  ///< Says which repeat is shown, if there are several.
  std::vector<WorstResult> worst_results_;
  Indices worst_first_;                      ///< The bags that were scored.
  std::map<int64_t, std::string> pictures_;  ///< For the bags that get one.
  std::multimap<float, Cells, std::greater<>> top_;
};

}  // namespace sheaf::mil
