// What each command does. Results go to stdout, and everything else to stderr.
#pragma once

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil_read.h"

namespace sheaf::mil {

/// Everything that the command line can say.
struct Arguments {
  std::string file;
  std::string model;
  FileOptions reading;
  TrainOptions training;
  FoldOptions folds;
  PredictOptions predicting;
  std::string device = "auto";
  std::optional<int64_t> memory;  ///< In bytes.
  std::string predictions;
  std::string instances;
  std::string explanations;
  std::string report;
  std::string heatmaps;
  std::string geojson;
  bool resume = false;
  bool json = false;
  const Ranks* ranks = &Alone();
};

void CvCommand(const Arguments& arguments);
void TrainCommand(const Arguments& arguments);
void EvaluateCommand(const Arguments& arguments);
void PredictCommand(const Arguments& arguments);
void InspectCommand(const Arguments& arguments);
void DemoCommand(const Arguments& arguments);

}  // namespace sheaf::mil
